package clickhouse

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	chproto "github.com/ClickHouse/ch-go/proto"
	ch "github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/proto"
)

const (
	protocolParameter = "client_protocol_version"
	// oldGreeting answers the driver's first query. With revision 0 it expects plain Native from then on.
	oldGreeting = "SELECT '', version(), toUInt32(0), timezone()"
	// errorTail is how much of the end of a reply is searched for an error.
	errorTail = 16 << 10
)

// oldHTTP lets one of the driver's HTTP connections work with servers that are older than it supports.
// DataX's URLs name the HTTP port whatever the version.
type oldHTTP struct {
	*http.Transport
	greeted, plain bool
}

func (o *oldHTTP) RoundTrip(request *http.Request) (*http.Response, error) {
	if o.plain {
		request = withoutProtocol(request)
	}
	response, err := o.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	greeting := !o.greeted
	o.greeted = true
	if response.StatusCode == http.StatusOK {
		if response.Header.Get("X-ClickHouse-Exception-Tag") == "" {
			response.Body = &checkedBody{Closer: response.Body, ahead: bufio.NewReaderSize(response.Body, 8*errorTail)}
		}
		return response, nil
	}
	message, err := takeBody(response)
	if err != nil {
		return nil, err
	}
	if greeting && (bytes.Contains(message, []byte(protocolParameter)) || bytes.Contains(message, []byte("displayName"))) {
		o.plain = true
		return o.greetPlainly(request)
	}
	if _, exception := cutException(message); exception != nil {
		return nil, exception
	}
	return response, nil
}

func withoutProtocol(request *http.Request) *http.Request {
	request = request.Clone(request.Context())
	query := request.URL.Query()
	query.Del(protocolParameter)
	request.URL.RawQuery = query.Encode()
	return request
}

// greetPlainly repeats a greeting that failed because it named something new.
func (o *oldHTTP) greetPlainly(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Body, request.GetBody, request.ContentLength = io.NopCloser(strings.NewReader(oldGreeting)), nil, int64(len(oldGreeting))
	response, err := o.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusOK {
		return response, err
	}
	plain, err := takeBody(response)
	if err != nil {
		return nil, err
	}
	greeting := proto.NewBlock()
	if err := greeting.Decode(chproto.NewReader(bytes.NewReader(plain)), 0); err != nil {
		return nil, err
	}
	var framed chproto.Buffer
	if err := greeting.Encode(&framed, ch.ClientTCPProtocolVersion); err != nil {
		return nil, err
	}
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(framed.Buf)), int64(len(framed.Buf))
	return response, nil
}

// takeBody reads a short reply, and leaves a copy in its place.
func takeBody(response *http.Response) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(response.Body, errorTail))
	_ = response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(body))
	return body, err
}

var errorText = regexp.MustCompile(`(?s)Code: (\d{1,5})(?:, e\.displayText\(\) =|\.) (DB::\w*Exception: .*)\n$`)

// cutException finds the server's error at the end of a reply.
func cutException(reply []byte) (before []byte, _ *ch.Exception) {
	match := errorText.FindSubmatch(reply)
	if match == nil {
		return reply, nil
	}
	code, _ := strconv.ParseInt(string(match[1]), 10, 32) // at most five digits
	message := strings.TrimSuffix(string(match[2]), ", e.what() = DB::Exception")
	return reply[:len(reply)-len(match[0])], &ch.Exception{Code: int32(code), Message: message}
}

// checkedBody finds the error that an older server appends, unmarked, to a reply that has begun.
// The driver would read it as a block, and might take that for the end of the rows.
type checkedBody struct {
	io.Closer
	ahead *bufio.Reader
	// left is how much more may be passed on, and end what follows that, once it is known.
	left int
	end  error
}

func (b *checkedBody) Read(p []byte) (int, error) {
	if b.left == 0 && b.end == nil {
		_, b.end = b.ahead.Peek(errorTail + 1)
		data, _ := b.ahead.Peek(b.ahead.Buffered())
		b.left = len(data)
		if b.end == nil {
			b.left -= errorTail
		} else if rows, exception := cutException(data); exception != nil {
			b.left, b.end = len(rows), exception
		}
	}
	if b.left == 0 {
		return 0, b.end
	}
	n, err := b.ahead.Read(p[:min(len(p), b.left)])
	b.left -= n
	return n, err
}

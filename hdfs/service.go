package hdfs

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rowhaul/haul/internal/store/remote"
)

// principal is a NameNode's own, without its realm.
type principal struct {
	service, host string
	// protectsRPC says that the NameNode asks for signed or encrypted calls, and nothing less.
	protectsRPC bool
}

var (
	errNoKerberos    = errors.New("a Kerberos login is configured, but the cluster does not use Kerberos")
	errNeedsKerberos = errors.New("the cluster requires Kerberos, and no login is configured")
)

// rebuffed matches a NameNode's refusal, and its hanging up before the refusal was read.
var rebuffed = regexp.MustCompile(`unexpected sequence number|broken pipe|connection reset|EOF`)

// explainRebuff finds out why a NameNode turned the connection away, of which the driver keeps nothing.
func (c *conn) explainRebuff(ctx context.Context, err error) error {
	if c.Kerberos == nil && rebuffed.MatchString(err.Error()) {
		for _, address := range c.NameNodes {
			if _, err := c.askPrincipal(ctx, address); err == nil {
				return errNeedsKerberos
			}
		}
	}
	return err
}

// explainUnknownHost is for a nameservice that nothing defines, which is taken for a host.
func (c *conn) explainUnknownHost(err error) error {
	if len(c.NameNodes) > 1 || !strings.Contains(err.Error(), "no such host") {
		return err
	}
	host, _, _ := net.SplitHostPort(c.NameNodes[0])
	return fmt.Errorf("%w; if %s is a nameservice, give dfs.ha.namenodes.%[2]s and each dfs.namenode.rpc-address.%[2]s.ID", err, host)
}

// findService works out the NameNodes' principals. The driver takes one pattern and fills in the host
// of the address that it dials, so it is given each NameNode under the host of its principal.
func (c *conn) findService(ctx context.Context) error {
	c.service, _, _ = strings.Cut(c.Kerberos.ServicePrincipal, "@")
	told, errs := make([]principal, len(c.NameNodes)), make([]error, len(c.NameNodes))
	var asking sync.WaitGroup
	for i, address := range c.NameNodes {
		asking.Go(func() { told[i], errs[i] = c.askPrincipal(ctx, address) })
	}
	asking.Wait()
	answered := slices.Index(errs, nil)
	if answered < 0 {
		if slices.Contains(errs, errNoKerberos) {
			return errNoKerberos
		}
		return cmp.Or(context.Cause(ctx), errs[0])
	}
	if told[answered].protectsRPC && !c.Kerberos.AllowUnprotectedRPC {
		return fmt.Errorf("%w: the NameNode asks for protected calls, but %s", errors.ErrUnsupported, unprotectedRequests)
	}
	trusting := c.service == ""
	if trusting {
		c.service = told[answered].service + "/_HOST"
	}
	c.aliases = slices.Clone(c.NameNodes)
	for i, address := range c.NameNodes {
		host, _, _ := net.SplitHostPort(address)
		if errs[i] == nil && (trusting || strings.HasPrefix(told[i].host, strings.ToLower(host)+".")) {
			c.aliases[i] = net.JoinHostPort(told[i].host, strconv.Itoa(i))
		}
	}
	return nil
}

// negotiate opens a connection of Hadoop RPC version 9 with SASL, and asks for the ways to log in.
const negotiate = "hrpc\x09\x00\xdf" + "\x00\x00\x00\x0c" +
	"\x08" + "\x08\x02\x10\x00\x18\x41\x22\x00" + // RpcRequestHeaderProto: protobuf, final packet, call -33, no client
	"\x02" + "\x10\x01" // RpcSaslProto: NEGOTIATE

// Field numbers of RpcSaslProto and of its SaslAuth.
const (
	authsField                          = 4
	methodField, protocolField, idField = 1, 3, 4
	challengeField                      = 5
)

func (c *conn) askPrincipal(ctx context.Context, address string) (principal, error) {
	sockets := remote.NewSockets(c.Dial, c.Timeout)
	defer sockets.Close()
	defer sockets.Bind(ctx)()
	conn, err := sockets.Dial(address)
	if err != nil {
		return principal{}, err
	}
	if _, err := io.WriteString(conn, negotiate); err != nil {
		return principal{}, err
	}
	var length uint32
	if err := binary.Read(conn, binary.BigEndian, &length); err != nil {
		return principal{}, err
	}
	if length > 64<<10 {
		return principal{}, errors.New("this is not a NameNode's RPC port")
	}
	reply := make([]byte, length)
	if _, err := io.ReadFull(conn, reply); err != nil {
		return principal{}, err
	}
	return parsePrincipal(reply)
}

// protectedOnly matches a challenge that offers only auth-int, auth-conf or both.
var protectedOnly = regexp.MustCompile(`\bqop="(auth-(int|conf)[, ]*)+"`)

func parsePrincipal(reply []byte) (p principal, err error) {
	err = errNoKerberos
	_, headerLength := protowire.ConsumeBytes(reply)
	sasl, _ := protowire.ConsumeBytes(reply[max(headerLength, 0):])
	for _, auth := range fields(sasl, authsField) {
		text := func(number protowire.Number) string { return string(slices.Concat(fields(auth, number)...)) }
		switch text(methodField) {
		case "KERBEROS":
			p.service, p.host, err = text(protocolField), text(idField), nil
		case "TOKEN":
			p.protectsRPC = protectedOnly.MatchString(text(challengeField))
		}
	}
	return p, err
}

// fields returns the values of one length-delimited field, as far as the message is well formed.
func fields(message []byte, wanted protowire.Number) (values [][]byte) {
	for {
		number, kind, length := protowire.ConsumeField(message)
		if length < 0 {
			return values
		}
		if number == wanted && kind == protowire.BytesType {
			value, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):])
			values = append(values, value)
		}
		message = message[length:]
	}
}

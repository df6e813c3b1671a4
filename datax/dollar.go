package datax

import (
	"regexp"
	"slices"
	"sort"
	"strings"

	"github.com/rowhaul/haul/internal/jobjson"
)

// The keys in which a $name is expected to be a variable.
var (
	placeKeys = []string{
		"path", "fileName", "defaultFS", "jdbcUrl", "uri", "address", "host", "odpsServer", "tunnelServer",
		"project", "partition", "dbName", "database", "collectionName",
	}
	sqlKeys = []string{"where", "querySql", "preSql", "postSql", "session", "column", "table", "eachTable"}
)

// span is text[from:to].
type span struct{ from, to int }

// spanAt finds an offset among spans that are in order.
func spanAt(spans []span, at int) (span, bool) {
	i := sort.Search(len(spans), func(i int) bool { return spans[i].to > at })
	if i < len(spans) && spans[i].from <= at {
		return spans[i], true
	}
	return span{}, false
}

// dollarTexts tells a $name that was meant as a variable from one that is part of a language or a
// password. It keeps what it has learnt of the last value, which may hold many.
type dollarTexts struct {
	node    *jobjson.Node
	secrets []span
	sql     sqlText
	// mongo is a query, and expression one in which "$name" is a field.
	mongo, expression bool
}

func (d *dollarTexts) study(node *jobjson.Node) {
	if d.node == node {
		return
	}
	*d = dollarTexts{node: node, secrets: secretSpans(node), expression: mongoExpression.MatchString(node.Text)}
	inQuery := false
	for n := node; n.Parent != nil; n = n.Parent {
		inQuery = inQuery || n.Key == "query" || n.Key == "preSql"
		d.expression = d.expression || mongoExpression.MatchString(n.Key)
		if n.Key == "parameter" && inQuery {
			d.mongo = slices.ContainsFunc(n.Parent.Children, func(c *jobjson.Node) bool { return c.Key == "name" && strings.HasPrefix(c.Text, "mongo") })
		}
	}
	if slices.Contains(sqlKeys, keyOf(node)) {
		d.sql = scanSQL(node.Text)
	}
}

// isPartOfSecret reports whether the name may be some letters of a password. A whole ${name} is not.
func (d *dollarTexts) isPartOfSecret(ref jobjson.Reference) bool {
	if ref.InKey {
		return false
	}
	d.study(ref.In)
	secret, found := spanAt(d.secrets, ref.At)
	return found && (!ref.Braced || ref.In.Text[secret.from:secret.to] != ref.String())
}

// lookBack bounds what is matched before a $, so that a long value costs no more for each.
const lookBack = 100

var (
	mongoExpression = regexp.MustCompile(`\$(expr|where)\b`)
	keyStart        = regexp.MustCompile(`(\.|[{,]\s*\\*["']?)$`)
	keyEnd          = regexp.MustCompile(`^\\*["']?\s*:`)
	// nameStart ends a text in the middle of a name such as Outer$Inner. After _ a variable is likelier.
	nameStart = regexp.MustCompile(`\pL([\pL\pN_]*[\pL\pN])?$`)
	// systemView begins v$session and its like, and jsonPath a path with variables of its own.
	systemView = regexp.MustCompile(`(?i)\b(g?v|x)$`)
	jsonPath   = regexp.MustCompile(`^'\s*((strict|lax)\s+)?\$[.[ ]`)
	// passwordHash is the start of one such as $2a$10$.
	passwordHash = regexp.MustCompile(`^'\$\d\w?\$`)
)

func (d *dollarTexts) isVariable(ref jobjson.Reference) bool {
	if ref.Braced || ref.InKey {
		return ref.Braced
	}
	d.study(ref.In)
	text, key := ref.In.Text, keyOf(ref.In)
	before, after := text[max(ref.At-lookBack, 0):ref.At], text[ref.At+len(ref.String()):]
	switch {
	case ref.Name[0] <= '9':
		return false
	case slices.Contains(placeKeys, key):
		return !strings.HasSuffix(before, "$")
	case ref.Name == "env" && (key == "keep" || key == "code"): // the columns of an expression
		return false
	case strings.HasSuffix(before, `\`): // in a regular expression
		return false
	case d.mongo:
		isOperator := key == "condition" || keyStart.MatchString(before) && keyEnd.MatchString(after)
		return !isOperator && !d.expression
	case slices.Contains(sqlKeys, key):
		return d.isVariableInSQL(ref, before)
	case before == "":
		return after != "$" // a mark such as $null$
	}
	return strings.ContainsAny(before[len(before)-1:], `'"_=/-`)
}

func (d *dollarTexts) isVariableInSQL(ref jobjson.Reference, before string) bool {
	if _, skipped := spanAt(d.sql.skipped, ref.At); skipped || systemView.MatchString(before) {
		return false
	}
	if ref.Name == "user" && strings.Contains(strings.ToLower(before), "search_path") {
		return false
	}
	literal, inLiteral := spanAt(d.sql.literals, ref.At)
	if !inLiteral {
		return !nameStart.MatchString(before) // of a name that does not exist, the server will complain
	}
	start := ref.In.Text[literal.from:min(literal.to, literal.from+lookBack)]
	if jsonPath.MatchString(start) {
		return strings.HasSuffix(before, ".")
	}
	return !passwordHash.MatchString(start) && !strings.HasSuffix(before, "$")
}

// sqlText is as much of a statement's syntax as bears on its dollar signs.
type sqlText struct {
	literals []span // in single quotes
	skipped  []span // comments, and the marks of dollar quotes
}

var sqlToken = regexp.MustCompile(`--\s.*|/\*(?s:[^!].*?)\*/|\\.|'|\$([A-Za-z_]\w*)?\$`)

// scanSQL looks inside dollar quotes too, since they mostly hold more SQL.
func scanSQL(text string) (s sqlText) {
	opened, tag := -1, "" // of the literal and the dollar quote that are open
	for at := 0; ; {
		match := sqlToken.FindStringIndex(text[at:])
		if match == nil {
			return s
		}
		token := span{at + match[0], at + match[1]}
		at = token.to
		switch word := text[token.from:token.to]; {
		case word == tag:
			s.skipped, opened, tag = append(s.skipped, token), -1, ""
		case word == "'" && opened < 0:
			opened = token.from
		case word == "'":
			s.literals, opened = append(s.literals, span{opened, token.to}), -1
		case word[0] == '\\':
		case opened < 0 && word[0] != '$':
			s.skipped = append(s.skipped, token)
		case opened < 0 && strings.Count(text[max(token.from-maxQuoted, 0):min(token.to+maxQuoted, len(text))], word) > 1:
			s.skipped = append(s.skipped, token)
			if tag == "" {
				tag = word
			}
		default: // it only looks like a comment or a quote
			at = token.from + 1
		}
	}
}

// maxQuoted is how far the other end of a dollar quote is sought.
const maxQuoted = 64 << 10

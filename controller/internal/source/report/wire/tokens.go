package wire

// tokens is the rest of a valid JSON text. Unlike json.Decoder it allocates
// nothing, which matters at 200,000 metrics to a report.
type tokens []byte

func separates(c byte) bool { return c <= ' ' || c == ',' || c == ':' }

func nests(c byte) bool { return c == '[' || c == ']' || c == '{' || c == '}' }

// next gives a bracket or a whole scalar, or nothing at the end.
func (t *tokens) next() []byte {
	text := *t
	for len(text) > 0 && separates(text[0]) {
		text = text[1:]
	}
	end := 1
	switch {
	case len(text) == 0:
		return nil
	case text[0] == '"':
		for ; text[end] != '"'; end++ {
			if text[end] == '\\' {
				end++
			}
		}
		end++
	case !nests(text[0]):
		for end < len(text) && !separates(text[end]) && !nests(text[end]) {
			end++
		}
	}
	*t = text[end:]
	return text[:end]
}

// fields reads to the end of a list of scalars, and gives the first four.
func (t *tokens) fields() (fields [4][]byte, ok bool) {
	for i := 0; ; i++ {
		token := t.next()
		if len(token) == 0 || nests(token[0]) {
			return fields, string(token) == "]"
		}
		if i < len(fields) {
			fields[i] = token
		}
	}
}

package main

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"
)

// The scripts only ask `waggle complete`, so one that was saved stays right after an upgrade.
// Where it offers nothing, the shell offers files.
//
// Saved scripts pass the words as arguments, so kongplete cannot answer them: it reads the line
// from COMP_LINE. Its script for fish also offers no files.
const (
	bashCompletion = `_waggle() {
  local words line=${COMP_LINE:0:COMP_POINT} word
  read -ra words <<<"$line"
  [[ $line == *[[:space:]] ]] && words+=("")
  COMPREPLY=()
  while IFS= read -r word; do
    # Bash replaces only what follows an equals sign.
    COMPREPLY+=("${word#*=}")
  done < <("${words[0]/#\~/$HOME}" complete -- "${words[@]:1}" 2>/dev/null)
}
complete -o default -F _waggle waggle`

	zshCompletion = `#compdef waggle
_waggle() {
  local -a found
  found=(${(f)"$(${~words[1]} complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else compset -P '--*='; _files; fi
}
if [[ $funcstack[1] == _waggle ]]; then _waggle; else compdef _waggle waggle; fi`

	fishCompletion = `function __waggle_complete
    set -l words (commandline -opc)
    set -l last (commandline -ct)
    set -g __waggle_found ($words[1] complete -- $words[2..] "$last" 2>/dev/null)
    set -q __waggle_found[1]
end
complete -c waggle -n __waggle_complete -f -a '$__waggle_found'`
)

// completionPatience is how long a key press may wait for the names of services.
const completionPatience = 2 * time.Second

// plainName is what may go onto a command line unquoted. A stack's name is a label, and so can be any text.
var plainName = regexp.MustCompile(`^\w[\w.-]*$`)

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
	outputFlags
}

func (k *completionCommand) Run(c console) error {
	type completion struct {
		Script string `json:"script"`
	}
	scripts := map[string]string{"bash": bashCompletion, "zsh": zshCompletion, "fish": fishCompletion}
	return show(c.out, k.outputFlags, completion{scripts[k.Shell]}, func(p *page, found completion) {
		for line := range strings.SplitSeq(found.Script, "\n") {
			p.line("%s", line)
		}
	})
}

// completeCommand is for the scripts: it prints what the last word can become.
type completeCommand struct {
	Words []string `arg:""`
}

func (k *completeCommand) Run(ctx context.Context, parsed *kong.Context, c console) error {
	before, last := k.Words[:len(k.Words)-1], k.Words[len(k.Words)-1]
	found := locate(parsed.Model.Node, before).choices(ctx, c, last)
	return show(c.out, outputFlags{}, found, func(p *page, words []string) {
		for _, word := range words {
			if strings.HasPrefix(word, last) {
				p.line("%s", word)
			}
		}
	})
}

// cursor is a place in a command line.
type cursor struct {
	command   *kong.Node
	arguments int         // positional ones so far
	awaited   *kong.Value // the flag whose value comes next
}

func locate(root *kong.Node, words []string) cursor {
	at := cursor{command: root}
	for _, word := range words {
		child := slices.IndexFunc(at.command.Children, func(n *kong.Node) bool { return n.Name == word })
		switch flag := at.flag(word); {
		case at.awaited != nil:
			at.awaited = nil
		case flag != nil && !flag.IsBool():
			at.awaited = flag
		case strings.HasPrefix(word, "--"):
		case child >= 0:
			at.command = at.command.Children[child]
		default:
			at.arguments++
		}
	}
	return at
}

func (at cursor) flags() []*kong.Flag { return slices.Concat(at.command.AllFlags(true)...) }

func (at cursor) flag(word string) *kong.Value {
	for _, flag := range at.flags() {
		if word == "--"+flag.Name {
			return flag.Value
		}
	}
	return nil
}

func (at cursor) choices(ctx context.Context, c console, last string) (words []string) {
	switch name, _, joined := strings.Cut(last, "="); {
	case at.awaited != nil:
		return valuesOf(ctx, c, at.awaited)
	case joined && at.flag(name) != nil:
		for _, value := range valuesOf(ctx, c, at.flag(name)) {
			words = append(words, name+"="+value)
		}
	case strings.HasPrefix(last, "-"):
		for _, flag := range at.flags() {
			words = append(words, "--"+flag.Name)
		}
	case at.arguments < len(at.command.Positional):
		return valuesOf(ctx, c, at.command.Positional[at.arguments])
	case at.arguments == 0:
		for _, child := range at.command.Children {
			if !child.Hidden {
				words = append(words, child.Name)
			}
		}
	}
	return words
}

// valuesOf asks a controller for names. A failure leaves no choices.
func valuesOf(ctx context.Context, c console, v *kong.Value) (words []string) {
	if v.Enum != "" {
		return v.EnumSlice()
	}
	if v.Name != "service" && v.Name != "stack" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, completionPatience)
	defer cancel()
	var flags connectionFlags
	if _, err := kong.Must(&flags, kong.DefaultEnvars("WAGGLE")).Parse(nil); err != nil {
		return nil
	}
	client, err := flags.client(ctx, c)
	if err != nil {
		return nil
	}
	status, err := client.Status(ctx)
	if err != nil {
		return nil
	}
	for _, service := range status.Services {
		name := service.Name
		if v.Name == "stack" {
			name = service.Stack
		}
		if plainName.MatchString(name) && !slices.Contains(words, name) {
			words = append(words, name)
		}
	}
	return words
}

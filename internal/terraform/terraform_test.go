package terraform_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"go.yaml.in/yaml/v3"

	"github.com/rackwake/rackwake/internal/terraform"
	"github.com/rackwake/rackwake/internal/testkit"
)

const definitions = `
locals {
  nodes  = [{ name = "a", n = 1 }, { name = "b", n = 2 }]
  circle = local.circle
  unused = aws_instance.web.id
  big    = format("%1000000s", "")
}
variable "disk" { default = "sdb" }
variable "open" {}
variable "zone" { default = "a" }
variable "token" {
  default   = "hunter2"
  sensitive = true
}
variable "typed" {
  type    = list(object({ name = string, disk = optional(string, "sda") }))
  default = [{ name = 1 }]
}
`

// evaluate returns the one argument of each instance of a file's module, or the error.
func evaluate(tf string) string {
	files := fstest.MapFS{}
	for name, text := range map[string]string{
		"main.tf": tf, "terraform.tfvars": `zone = "b"`, "s/a.yaml": "one\r\n", "s/b.yaml": "base: &b {x: 1, y: 2}\nn: {<<: *b, y: 001122}\n",
		"list.tftpl": "%{ for n in names ~}\n- ${upper(n)}\n%{ endfor ~}\n", "self.tftpl": `${templatefile("self.tftpl", {})}`,
	} {
		files["groups/"+name] = &fstest.MapFile{Data: []byte(text)}
	}
	f, problems := terraform.Read(files, "groups/main.tf")
	if problems != nil {
		return problems[0].String()
	}
	instances, problems := f.Modules[0].Instances()
	var out []string
	for _, arguments := range instances {
		node, more := arguments[0].Value()
		if problems.Add(more); node != nil {
			out = append(out, show(node))
		}
	}
	if problems != nil {
		return problems[0].String()
	}
	return strings.Join(out, "; ")
}

func show(n *yaml.Node) string {
	if n.Kind == yaml.ScalarNode {
		return n.Value
	}
	var parts []string
	for _, child := range n.Content {
		parts = append(parts, show(child))
	}
	return fmt.Sprint(parts)
}

// using puts an expression on line 2.
func using(expr string) string {
	return "module \"m\" {\n  x = " + expr + "\n}\n" + definitions
}

func TestExpressions(t *testing.T) {
	for expr, want := range map[string]string{
		`"${var.disk}-${1 + 2 * 3}"`: "sdb-7",
		`var.typed`:                  "[[disk sda name 1]]",
		`local.nodes[*].name`:        "[a b]",
		`{ for i, n in local.nodes : n.name => i if n.n > 1 }`:            "[b 1]",
		`{ for n in local.nodes : "all" => n.name... }`:                   "[all [a b]]",
		`{ (var.disk) = !true, "b" = null }`:                              "[b null sdb false]",
		`false && var.open ? var.open : "no"`:                             "no",
		`"%{if var.disk == "sdb"}yes%{else}no%{endif}"`:                   "yes",
		`[try(local.nodes[0].disk, "none"), can(local.nodes[1])]`:         "[none true]",
		`[for i in range(2) : format("52:54:%02x", i + 10)]`:              "[52:54:0a 52:54:0b]",
		`formatlist("%s.%s", ["a", "b"], "org")`:                          "[a.org b.org]",
		`join(",", distinct(concat(["a"], flatten([["b"], "a"]))))`:       "a,b",
		`merge([{ a = 1 }, { a = 2, b = 3 }]...)`:                         "[a 2 b 3]",
		`[lookup({}, "a", "d"), element(["a", "b"], 3), length("né")]`:    "[d b 2]",
		`[coalesce("", null, "c"), replace("a1", "/[0-9]/", "x")]`:        "[c ax]",
		`[replace("a/b", "/", "-"), indent(1, "a\nb")]`:                   "[a-b a\n b]",
		`[cidrhost("10.0.0.0/23", 257), cidrhost("10.0.0.0/24", -2)]`:     "[10.0.1.1 10.0.0.254]",
		`jsonencode(jsondecode("{\"b\": [1.5, true], \"a\": null}"))`:     `{"a":null,"b":[1.5,true]}`,
		`yamlencode({ mode = 420, version = "1.10" })`:                    "\"mode\": 420\n\"version\": \"1.10\"\n",
		`yamldecode(file("s/b.yaml")).n`:                                  "[x 1 y 001122]",
		`csvdecode("name,n\na,1\n")`:                                      "[[n 1 name a]]",
		`[file("${path.module}/s/a.yaml"), filebase64("s/a.yaml")]`:       "[one\n b25lDQo=]",
		`[fileset(path.module, "s/*.yaml"), fileexists("gone")]`:          "[[s/a.yaml s/b.yaml] false]",
		`templatefile("list.tftpl", { names = local.nodes[*].name })`:     "- A\n- B\n",
		"count.index\ncount = 2":                                          "0; 1",
		"\"${each.key}=${each.value}\"\nfor_each = toset([\"b\", \"a\"])": "a=a; b=b",
	} {
		if got := evaluate(using(expr)); got != want {
			t.Errorf("%s = %q, want %q", expr, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for expr, want := range map[string]string{
		`module.net.cidr`:                 `:2: only Terraform can resolve module.net.cidr;`,
		`local.unused`:                    `:8: only Terraform can resolve aws_instance.web.id;`,
		`try(var.open, "sda")`:            `:2: only Terraform can resolve var.open,`,
		`try(file("/etc/disk"), "sda")`:   `:2: "/etc/disk" is not inside the site`,
		`file("../../x")`:                 `:2: "../../x" is not inside the site`,
		`var.dsk`:                         `:2: .*did you mean var.disk`,
		`var.zone`:                        `:2: var.zone is also set in groups/terraform.tfvars`,
		`var.token`:                       `:2: var.token is sensitive`,
		`local.circle`:                    `:7: local.circle depends on itself`,
		`flannel`:                         `:2: flannel is not defined; put text in quotes`,
		`timestamp()`:                     `:2: Rackwake does not evaluate timestamp\(\)`,
		`upper()`:                         `:2: upper\(\): it has 0 arguments`,
		`upper(null)`:                     `:2: upper\(\): argument 1 is null`,
		`local.nodes[2]`:                  `:2: the list at line 6 has no item 2`,
		"{ a = 1\n a = 2 }":               `:3: the key "a" is given twice`,
		`{ for n in [1, 1] : n => n }`:    `:2: this loop makes the key "1" twice`,
		`templatefile("list.tftpl", {})`:  `^groups/list.tftpl:1: the template is given no names`,
		"1\nfor_each = [\"a\"]":           `:3: for_each takes a map or a set`,
		"1\ncount = length(data.a.b.ids)": `:3: only Terraform can resolve data.a.b.ids`,
		"1\n...":                          `:3: these dots stand for`,
		"<<EOT \na\nEOT":                  `:2: a space follows the word`,
		"[1 2]":                           `:2: missing item separator`,
	} {
		if got := evaluate(using(expr)); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%s: got %q, want %s", expr, got, want)
		}
	}
}

func TestBareCarriageReturns(t *testing.T) {
	testkit.Contains(t, evaluate(strings.ReplaceAll("# lab\n"+using("1"), "\n", "\r")), ":1: the lines end in CR alone")
}

func TestLimits(t *testing.T) {
	doubling := func(first, next string) string {
		locals := "locals {\n l0 = " + first + "\n"
		for i := range 70 {
			locals += fmt.Sprintf("l%d = %s\n", i+1, strings.ReplaceAll(next, "@", fmt.Sprint("local.l", i)))
		}
		return using("local.l70") + locals + "}\n"
	}
	const many = 50_000
	const loops = `[for a in range(1000) : [for b in range(1000) : [for c in range(1000) : c]]]`
	for name, c := range map[string]struct{ file, want string }{
		"loops":         {using(loops), "steps"},
		"tried loops":   {using("try(" + loops + ", 1)"), "steps"},
		"range":         {using("range(1e9)"), "more than 1024 values"},
		"count":         {using("1\ncount = 1e12"), "steps"},
		"shared lists":  {doubling("1", "[@, @]"), "steps"},
		"doubled text":  {doubling(`"x"`, `"${@}${@}"`), "MiB"},
		"squares":       {doubling("2", "@ * @"), "digits"},
		"exponent":      {using(`"a${1e99999999}"`), "digits"},
		"exponent text": {using(`format("%d", "1e99999999")`), "MiB"},
		"width":         {using(`format("%99999999999s", "")`), "MiB"},
		"indent":        {using(`indent(1e12, "a\nb")`), "MiB"},
		"replace":       {using(`replace(local.big, " ", local.big)`), "MiB"},
		"join":          {using(`join(local.big, range(1000))`), "MiB"},
		"split":         {using(`split("", "${local.big}${local.big}")`), "steps"},
		"JSON":          {using(`jsondecode(replace(local.big, " ", "["))`), "steps"},
		"template":      {using(`templatefile("self.tftpl", {})`), "nested deeper"},
		"brackets":      {using(strings.Repeat("[", many)), "nested deeper"},
		"signs":         {using(strings.Repeat("!", many) + "true"), "nested deeper"},
		"conditions":    {using(strings.Repeat("true ? 1 : ", many) + "1"), "nested deeper"},
		"splats":        {using("[]" + strings.Repeat("[*]", many)), "nested deeper"},
		"directives":    {using(`"` + strings.Repeat("%{if true}", many) + `"`), "nested deeper"},
		"sums":          {using(strings.Repeat("1 + ", many) + "1"), "nested deeper"},
		"heredoc":       {using("<<EOT\n" + strings.Repeat("a line of text\n", many) + "EOT"), "too many lines"},
		"tokens":        {using("[" + strings.Repeat("1,", terraform.MaxWords/2) + "]"), "words and signs"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := evaluate(c.file); !strings.Contains(got, c.want) {
				t.Errorf("got %.200q, want %q", got, c.want)
			}
		})
	}
}

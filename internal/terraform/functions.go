package terraform

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"net/netip"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// functions returns those of Terraform's functions that always give the same result.
func functions() map[string]builtin {
	anything := cty.DynamicPseudoType
	all := map[string]builtin{
		"file":         taking(readFile, cty.String),
		"filebase64":   taking(readFileBase64, cty.String),
		"fileexists":   taking(fileExists, cty.String),
		"fileset":      taking(fileSet, cty.String, cty.String),
		"templatefile": taking(templateFile, cty.String, anything),
		"pathexpand":   taking(func(c call) (*value, error) { _, err := c.path(c.args[0]); return c.args[0], err }, cty.String),

		"base64encode": taking(base64Encode, cty.String),
		"yamldecode":   taking(yamlDecode, cty.String),
		"yamlencode":   taking(yamlEncode, anything),
		"cidrhost":     taking(cidrHost, cty.String, cty.Number),
		"element":      taking(element, anything, cty.Number),
		"length":       taking(length, anything),
		"startswith":   predicate(strings.HasPrefix),
		"endswith":     predicate(strings.HasSuffix),
		"strcontains":  predicate(strings.Contains),
		"coalesce":     coalesce,
		"lookup":       lookup,
		"replace":      taking(replace, cty.String, cty.String, cty.String),

		"csvdecode":  library(stdlib.CSVDecodeFunc, decodeCost),
		"jsondecode": library(stdlib.JSONDecodeFunc, decodeCost),
		"jsonencode": library(stdlib.JSONEncodeFunc, encodeCost),
		"format":     library(stdlib.FormatFunc, formatCost),
		"formatlist": library(stdlib.FormatListFunc, formatListCost),
		"distinct":   library(stdlib.DistinctFunc, distinctCost),
		"indent":     library(stdlib.IndentFunc, indentCost),
		"join":       library(stdlib.JoinFunc, joinCost),
		"regex":      library(stdlib.RegexFunc, regexCost),
		"split":      library(stdlib.SplitFunc, splitCost),
	}
	for name, f := range map[string]function.Function{
		"abs": stdlib.AbsoluteFunc, "ceil": stdlib.CeilFunc, "floor": stdlib.FloorFunc, "max": stdlib.MaxFunc, "min": stdlib.MinFunc,
		"chomp": stdlib.ChompFunc, "lower": stdlib.LowerFunc, "upper": stdlib.UpperFunc, "title": stdlib.TitleFunc, "substr": stdlib.SubstrFunc,
		"trim": stdlib.TrimFunc, "trimprefix": stdlib.TrimPrefixFunc, "trimspace": stdlib.TrimSpaceFunc, "trimsuffix": stdlib.TrimSuffixFunc,
		"coalescelist": stdlib.CoalesceListFunc, "compact": stdlib.CompactFunc, "concat": stdlib.ConcatFunc, "contains": stdlib.ContainsFunc,
		"flatten": stdlib.FlattenFunc, "range": stdlib.RangeFunc, "reverse": stdlib.ReverseListFunc, "slice": stdlib.SliceFunc, "sort": stdlib.SortFunc,
		"keys": stdlib.KeysFunc, "merge": stdlib.MergeFunc, "values": stdlib.ValuesFunc, "zipmap": stdlib.ZipmapFunc,
	} {
		all[name] = library(f, nil)
	}
	for name, to := range map[string]cty.Type{
		"tobool": cty.Bool, "tonumber": cty.Number, "tostring": cty.String,
		"tolist": cty.List(anything), "tomap": cty.Map(anything), "toset": cty.Set(anything),
	} {
		all[name] = func(c call) (*value, error) {
			if len(c.args) != 1 {
				return nil, errors.New("it converts one value; give it one argument")
			}
			return c.convert(c.args[0], to)
		}
	}
	return all
}

func predicate(test func(s, part string) bool) builtin {
	return taking(func(c call) (*value, error) {
		return scalar(c.line, cty.BoolVal(test(c.args[0].AsString(), c.args[1].AsString()))), c.spend(0, c.args[0].bytes)
	}, cty.String, cty.String)
}

// length, element and lookup are used in loops, where the library's would walk
// the whole collection at each turn.
func length(c call) (*value, error) {
	if v := c.args[0]; v.isList() || v.isMap() {
		return number(c.line, len(v.items)), nil
	}
	return library(stdlib.StrlenFunc, nil)(c)
}

func element(c call) (*value, error) {
	items := c.args[0].items
	if !c.args[0].isList() || len(items) == 0 {
		return nil, errors.New("there are no items; give it a list that has some")
	}
	i, err := c.whole(c.args[1])
	return items[(i%len(items)+len(items))%len(items)], err
}

func lookup(c call) (*value, error) {
	if len(c.args) < 2 || len(c.args) > 3 || !c.args[0].isMap() {
		return nil, errors.New("these are not its arguments; give it a map, a key and a default")
	}
	key, err := c.need(c.args[1], cty.String)
	if err != nil {
		return nil, err
	}
	if len(c.args) == 3 && c.args[0].get(key.AsString()) == nil {
		return c.args[2], nil
	}
	return c.index(c.args[0], key)
}

// coalesce skips empty texts too, as Terraform's does.
func coalesce(c call) (*value, error) {
	for _, arg := range c.args {
		if !arg.IsNull() && (!arg.isText() || arg.bytes > 0) {
			return arg, nil
		}
	}
	return nil, errors.New("every argument is null or empty; end with a default")
}

func replace(c call) (*value, error) {
	if old := c.args[1].AsString(); len(old) > 1 && old[0] == '/' && old[len(old)-1] == '/' {
		c.args[1] = text(c.line, old[1:len(old)-1])
		return library(stdlib.RegexReplaceFunc, regexReplaceCost)(c)
	}
	return library(stdlib.ReplaceFunc, replaceCost)(c)
}

func base64Encode(c call) (*value, error) {
	if err := c.spend(0, 2*c.args[0].bytes); err != nil {
		return nil, err
	}
	v := text(c.line, base64.StdEncoding.EncodeToString([]byte(c.args[0].AsString())))
	v.private = c.args[0].private
	return v, nil
}

func cidrHost(c call) (*value, error) {
	prefix, err := netip.ParsePrefix(c.args[0].AsString())
	if err != nil || !prefix.Addr().Is4() {
		return nil, final("cidrhost() takes an IPv4 network here; write one as in 192.0.2.0/24")
	}
	n, err := c.whole(c.args[1])
	if err != nil {
		return nil, err
	}
	host, size := int64(n), int64(1)<<(32-prefix.Bits())
	if host < -size || host >= size {
		return nil, errors.New("the network has no host of that number; use a larger network")
	}
	addr := prefix.Masked().Addr().As4()
	binary.BigEndian.PutUint32(addr[:], binary.BigEndian.Uint32(addr[:])+uint32((host+size)%size))
	return text(c.line, netip.AddrFrom4(addr).String()), nil
}

# SPDX-License-Identifier: MIT
# From the public header's kernel-doc: a page of section 3 for each function, struct and typedef,
# and collcomm(7) from the DOC comments and the enums.

# Paragraphs, and terms with an indented definition.
function prose(first, last,    i, roff, is_term)
{
	for (i = first; i <= last; i++) {
		is_term = i < last && comment[i] ~ /^[^ ]/ && comment[i + 1] ~ /^  /
		if (comment[i] == "")
			roff = roff (roff != "" && i < last ? ".PP\n" : "")
		else
			roff = roff (is_term ? ".TP\n" : "") inline(comment[i]) "\n"
	}
	return roff
}

function section(title, roff)
{
	if (roff != "")
		printf ".SH %s\n%s", title, roff >page
}

# The pages of the names that the comment or the declaration mentions.
function mentioned(name,    i, text, word, seen, list)
{
	text = declaration
	for (i = 1; i <= lines; i++)
		text = text " " comment[i]
	while (match(text, /collcomm_[a-z_]+/)) {
		word = substr(text, RSTART, RLENGTH)
		text = substr(text, RSTART + RLENGTH)
		if (word != name && word in documented && !seen[word]++)
			list = list "``" word "``(3),\n"
	}
	return list
}

function write_entry(    name, summary, i, items, body, result)
{
	match(comment[1], /collcomm_[a-z_]+/)
	name = substr(comment[1], RSTART, RLENGTH)
	if (!RSTART || !index(comment[1], " - ") || !index(declaration, name))
		fail("the comment above does not describe this declaration")
	summary = substr(comment[1], index(comment[1], " - ") + 3)
	gsub(/``/, "", summary)
	for (i = 2; i <= lines && comment[i] != ""; i++) {
		if (match(comment[i], /^@[a-z_]+:/))
			items = items ".TP\n.I " substr(comment[i], 2, RLENGTH - 2) "\n" \
				inline(substr(comment[i], RLENGTH + 1)) "\n"
		else
			items = items inline(comment[i]) "\n"
	}
	for (body = i; i <= lines && comment[i] !~ /^Return:/; i++)
		;
	result = i
	sub(/^Return: */, "", comment[result])

	start_page(name, 3, summary)
	put(".SH SYNOPSIS\n.nf\n.B #include <collcomm.h>\n.fi\n.PP")
	put(comment[1] ~ /^struct/ ? ".EX\n" declaration ".EE" : prototype(declaration))
	section(comment[1] ~ /^struct/ ? "MEMBERS" : "ARGUMENTS", items)
	section("DESCRIPTION", prose(body, result - 1))
	section("RETURN VALUE", prose(result, lines))
	end_page(mentioned(name) "``collcomm``(7)")
	contents = contents ".TP\n.BR " name " (3)\n" summary "\n"
}

# Filled, with no break inside a parameter.
function prototype(text)
{
	gsub(/[ \t\n]+/, " ", text)
	sub(/ $/, "", text)
	gsub(/ /, "\\ ", text)
	gsub(/,\\ /, ", ", text)
	return ".in +4n\n.ti -4n\n\\fB" text "\\fP\n.in"
}

function untab(line)
{
	gsub(/\t/, "    ", line)
	return line
}

# A page may refer to one that comes later.
BEGIN {
	while ((getline line <ARGV[1]) > 0)
		if (line ~ /^ \* (struct |typedef )?collcomm_[a-z_]+(\(\))? - /) {
			match(line, /collcomm_[a-z_]+/)
			documented[substr(line, RSTART, RLENGTH)] = 1
		}
}

$0 == "/**" {
	state = "comment"
	lines = 0
	declaration = ""
	next
}

state == "comment" && $0 == " */" {
	state = sub(/^DOC: /, "", comment[1]) ? "" : "declaration"
	if (state == "")
		overview = overview ".SS " comment[1] "\n" prose(2, lines)
	next
}

state == "comment" {
	comment[++lines] = substr($0, 4)
	next
}

state == "declaration" {
	declaration = declaration untab($0) "\n"
	if (comment[1] ~ /^struct/ ? $0 == "};" : $0 ~ /;$/) {
		write_entry()
		state = ""
	}
	next
}

/^enum .*\{$/, /^};/ {
	constants = constants untab($0) "\n"
}

/^#define COLLCOMM_[A-Z_]+ [0-9A-Z]/ {
	constants = constants $0 "\n"
}

END {
	if (failed)
		exit 1
	start_page("collcomm", 7, "collective communication for Linux CPU hosts")
	put(".SH SYNOPSIS\n.nf\n.B #include <collcomm.h>\n.PP")
	put("cc program.c $(pkg\\-config \\-\\-cflags \\-\\-libs collcomm)\n.fi")
	section("DESCRIPTION", overview)
	section("CONSTANTS", ".EX\n" constants ".EE\n")
	section("FUNCTIONS AND TYPES", contents)
	end_page("``collcomm``(1),\n``collcomm-settings``(7)")
}

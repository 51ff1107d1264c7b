# SPDX-License-Identifier: MIT
# Writes manual pages. It is awk, so that `make install` needs no kernel source, Perl or Python.
# The caller sets directory and version.

function start_page(name, section, summary)
{
	page = directory "/" name "." section
	put(".\\\" SPDX-License-Identifier: MIT")
	put(".TH " toupper(name) " " section " \"\" \"collcomm " version "\" \"collcomm Manual\"")
	put(".nh\n.ad l\n.SH NAME\n" name " \\- " summary)
}

function end_page(related)
{
	put(".SH SEE ALSO\n" inline(related))
	close(page)
}

function put(roff)
{
	print roff >page
}

# Sets each match in a font, without its first and last few characters.
function set_in(font, text, pattern, first, last,    done)
{
	while (match(text, pattern)) {
		done = done substr(text, 1, RSTART - 1) "\\f" font \
		       substr(text, RSTART + first, RLENGTH - first - last) "\\fP"
		text = substr(text, RSTART + RLENGTH)
	}
	return done text
}

# A line of kernel-doc or reStructuredText.
function inline(text)
{
	sub(/^[ \t]+/, "", text)
	while (match(text, /:(doc|ref):`[^`<]* <[^`]*>`/)) {
		link = substr(text, RSTART + 6, RLENGTH - 6)
		text = substr(text, 1, RSTART - 1) substr(link, 1, index(link, " <") - 1) \
		       substr(text, RSTART + RLENGTH)
	}
	text = set_in("I", text, ":(doc|ref):`[^`]*`", 6, 1)
	gsub(/``-/, "``\\-", text)
	text = set_in("B", text, "``[^`]+``", 2, 2)
	text = set_in("I", text, "@[a-z_]+", 1, 0)
	text = set_in("B", text, "%[A-Z_]+", 1, 0)
	text = set_in("B", text, "&collcomm_[a-z_]+", 1, 0)
	return text ~ /^[.']/ ? "\\&" text : text
}

function fail(reason)
{
	print FILENAME ":" FNR ": " reason >"/dev/stderr"
	failed = 1
	exit 1
}

# SPDX-License-Identifier: MIT
# collcomm-settings(7), from the manual's page: its prose, and each row of variable, default and
# meaning.

function end_row()
{
	if (cell[1] ~ /COLLCOMM_/)
		put(".TP\n" inline(cell[1]) "\n" inline(cell[3]) "\nDefault: " inline(cell[2]) ".")
	split("", cell)
	column = 0
}

BEGIN {
	start_page("collcomm-settings", 7, "the environment variables of libcollcomm")
	put(".SH DESCRIPTION")
}

# The licence, the title and the table's directive.
/^\.\. |^=+$|^Settings$|^   :/ {
	next
}

/^   \* - / {
	end_row()
}

/^   [* ] - / {
	cell[++column] = substr($0, 8)
	next
}

/^       / && column {
	cell[column] = cell[column] " " substr($0, 8)
	next
}

/./ {
	if (column || paragraph_ended) {
		end_row()
		put(".PP")
	}
	put(inline($0))
	has_prose = 1
	paragraph_ended = 0
}

/^$/ {
	paragraph_ended = has_prose
}

END {
	end_row()
	end_page("``collcomm``(1),\n``collcomm_config``(3),\n``collcomm``(7)")
}

# SPDX-License-Identifier: GPL-2.0
# Prints the code blocks in one language, from reStructuredText or Markdown. If directory is set,
# each goes to a file there that is named for its page and line.

function start(    name)
{
	name = FILENAME
	gsub(/.*\/|\.[a-z]*$/, "", name)
	output = directory ? directory "/" name ":" FNR "." language : "/dev/stdout"
}

FNR == 1 {
	indent = fenced = 0
}

fenced {
	fenced = $0 != "```"
	if (fenced)
		print >output
	next
}

indent && /./ && match($0, /^ */) && RLENGTH < indent {
	indent = 0
}

indent && !/^ *:[a-z-]+:/ {
	print substr($0, indent + 1) >output
}

$0 == "```" language {
	fenced = 1
	start()
}

$0 ~ "^ *\\.\\. code-block:: " language "$" {
	indent = index($0, ".") + 2
	start()
}

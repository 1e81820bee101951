# Makes one manual page from all the help texts: awk -v page=NAME -v version=V -f manual.awk *.txt

function roff(text) {
	gsub(/\\/, "\\e", text)
	gsub(/-/, "\\-", text)
	gsub(/'/, "\\(aq", text)
	return "\\&" text
}

function section(title) {
	if (title != current)
		print ".SH " title
	current = title
}

# "  --name VALUE  what it does", whose text may go on in lines that are indented further
function print_item(line) {
	if (line ~ /^   /) {
		sub(/^ +/, "", line)
	} else {
		line = substr(line, 3)
		match(line, /  +/)
		print ".TP\n\\fB" roff(substr(line, 1, RSTART - 1)) "\\fR"
		line = substr(line, RSTART + RLENGTH)
	}
	print roff(line)
}

function print_line(line) {
	if (line == "") {
		fresh = 1
		return
	}
	if (sub(/^Usage: /, "", line)) {
		section("SYNOPSIS")
	} else if (sub(/^Exit status: /, "", line)) {
		section("EXIT STATUS")
	} else if (sub(/^Example: /, "", line) || current == "EXAMPLE") {
		section("EXAMPLE")
		sub(/^ +/, "", line)
		print ".EX\n" roff(line) "\n.EE"
		return
	} else if (line == "@COMMANDS@") {
		section("COMMANDS")
		for (i = 1; i <= commands; i++)
			print ".TP\n.BR fabtape\\-" names[i] " (1)\n" roff(summaries[i])
		return
	} else if (line ~ /^  /) {
		section("OPTIONS")
		print_item(line)
		return
	} else if (current == "SYNOPSIS") {
		section("DESCRIPTION")
	} else if (fresh) {
		print ".PP"
	}
	fresh = 0
	print roff(line)
}

FNR == 1 {
	name = FILENAME
	gsub(/^.*\/|\.txt$/, "", name)
	if (name != "fabtape") {
		names[++commands] = name
		summaries[commands] = $0
	}
}

page == name || page == "fabtape-" name {
	lines[++count] = $0
}

END {
	print ".TH " toupper(page) " 1 \"\" \"fabtape " version "\""
	section("NAME")
	print page " \\- " lines[1]
	for (n = 2; n <= count; n++)
		print_line(lines[n])
	section("SEE ALSO")
	if (page != "fabtape")
		print ".BR fabtape (1)."
	print "The full manual is installed in\n.IR share/doc/fabtape ."
}

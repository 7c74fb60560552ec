# SPDX-License-Identifier: GPL-2.0
# Read one program's TAP, and print "ok WHAT" or "FAIL WHAT" for each result.
# A skip, a result that is missing and a bad exit status are all failures.
function fail(what) { print "FAIL " name ": " what; failed++ }

/^1\.\.[0-9]+/ { planned = substr($1, 4) + 0 }
/^# exit status [0-9]+$/ { status = $4 }
/^(not )?ok / {
	seen++
	what = $0
	sub(/^(not )?ok +[0-9]* *(- )?/, "", what)
	if ($1 == "not" || toupper($0) ~ /# *(SKIP|XFAIL|TODO)/)
		fail(what)
	else
		print "ok " name ": " what
}

END {
	if (status == "")
		fail("did not finish")
	else if (status == 124 || status == 137)
		fail("timed out")
	else if (!planned || seen != planned)
		fail((seen + 0) " results where " (planned + 0) " were planned")
	else if (status != 0 && !failed)
		fail("exit status " status)
}

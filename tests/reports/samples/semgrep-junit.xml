<?xml version="1.0" encoding="UTF-8"?>
<testsuites disabled="0" errors="0" failures="1" tests="1" time="0.0"><testsuite disabled="0" errors="0" failures="1" name="semgrep results" skipped="0" tests="1" time="0"><testcase name="no-eval" classname="a.py" file="a.py" line="3"><failure type="ERROR" message="No eval">    y = &quot;é🍮&quot; + eval(x)  # teh</failure></testcase></testsuite></testsuites>

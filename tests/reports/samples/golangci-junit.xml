<testsuites>
  <testsuite name="m.go" tests="2" errors="0" failures="2">
    <testcase name="errcheck" classname="m.go:5:10">
      <failure message="m.go:5:10: Error return value of `os.Remove` is not checked" type=""><![CDATA[: Error return value of `os.Remove` is not checked
Category: errcheck
File: m.go
Line: 5
Details: os.Remove("x")]]></failure>
    </testcase>
    <testcase name="govet" classname="m.go:6:13">
      <failure message="m.go:6:13: printf: fmt.Printf format %d has arg &#34;s&#34; of wrong type string" type=""><![CDATA[: printf: fmt.Printf format %d has arg "s" of wrong type string
Category: govet
File: m.go
Line: 6
Details: fmt.Printf("%d", "s")]]></failure>
    </testcase>
  </testsuite>
</testsuites>2 issues:
* errcheck: 1
* govet: 1

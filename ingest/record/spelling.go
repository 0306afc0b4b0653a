package record

import (
	"cmp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// A time is spelled as a date, a clock and a zone, in many orders and with many separators. So it is first split into those
// three, and then each is read by a short table. time.Parse never sees a zone's name: it would look that up in the machine's
// own zone, and take one that it does not find there for UTC.

// dateLayouts has a layout for each shape of date, whatever separates its words. In a shape, # is a number of one or two
// digits, a longer number is a # for each digit, and Jan is a month's name.
var dateLayouts = map[string]string{
	"#### # #":   "2006 1 2",   // 2024-02-13, 2024/2/13
	"#### Jan #": "2006 Jan 2", // 2024-Feb-13
	"# Jan ####": "2 Jan 2006", // 13 February 2024, 13/Feb/2024
	"Jan # ####": "Jan 2 2006", // February 13th, 2024
	"# Jan #":    "2 Jan 06",   // 13-Feb-24
	"Jan # #":    "Jan 2 06",   // Feb 13, '24
	"########":   "20060102",   // 20240213
}

// aloneLayouts are those that cannot have a clock beside them.
var aloneLayouts = map[string]string{
	"####":           "2006",
	"#### #":         "2006 1",
	"#### Jan":       "2006 Jan",
	"Jan ####":       "Jan 2006",
	"#### # # #":     "2006 1 2 15",
	"##############": "20060102150405",
}

// compactLogLayout is the date of "240213 09:30:00". Without a clock it could as well be a year and a month.
const compactLogLayout = "060102"

var (
	monthNames = setOf("jan january feb february mar march apr april may jun june jul july aug august " +
		"sep sept september oct october nov november dec december")
	weekdayNames = setOf("mon monday tue tues tuesday wed wednesday thu thur thurs thursday fri friday sat saturday sun sunday")
	// fillers may stand before the clock, as in "the 13th of February 2024 at 9:30".
	fillers = setOf("st nd rd th the of at")
)

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// A spelling is a time split into its parts, in lower case. A part that it lacks is empty.
type spelling struct {
	date     []string // numbers, and a month's first three letters
	clock    string   // 09:30:00.5
	meridiem string   // am or pm
	offset   string   // +01:00
	zone     string   // cet

	afterSpace bool // while it is split: a space came last
}

// parseSpelled returns errNotATime, or an error that goes on from "the time X".
func parseSpelled(s string) (time.Time, error) {
	parts, ok := splitSpelling(s)
	if !ok {
		return time.Time{}, errNotATime
	}
	date, err := time.Parse(parts.dateLayout(), strings.Join(parts.date, " "))
	if err != nil || date.Year() < earliestYear {
		return time.Time{}, errNotATime
	}
	sinceMidnight, ok := parts.sinceMidnight()
	if !ok {
		return time.Time{}, errNotATime
	}
	aheadOfUTC, err := zoneOffset(parts.offset, parts.zone)
	if err != nil {
		return time.Time{}, err
	}
	return date.Add(sinceMidnight - aheadOfUTC), nil
}

// dateLayout returns "" for a date of no known shape.
func (p *spelling) dateLayout() string {
	shape := shapeOf(p.date)
	switch {
	case p.clock == "" && p.offset == "" && p.zone == "":
		return cmp.Or(dateLayouts[shape], aloneLayouts[shape])
	case p.clock != "" && shape == "######":
		return compactLogLayout
	}
	return dateLayouts[shape]
}

func shapeOf(date []string) string {
	var shape strings.Builder
	shape.Grow(len("#### Jan #"))
	for i, word := range date {
		if i > 0 {
			shape.WriteByte(' ')
		}
		switch {
		case !isDigit(word[0]):
			shape.WriteString("Jan")
		case len(word) <= 2:
			shape.WriteByte('#')
		default:
			shape.WriteString(strings.Repeat("#", len(word)))
		}
	}
	return shape.String()
}

func (p *spelling) sinceMidnight() (since time.Duration, ok bool) {
	if p.clock == "" {
		return 0, true
	}
	since, ok = parseClock(p.clock)
	const noon = 12 * time.Hour
	switch {
	case p.meridiem == "am" && since >= noon+time.Hour:
		return 0, false
	case p.meridiem == "am" && since >= noon:
		since -= noon
	case p.meridiem == "pm" && since < noon:
		since += noon
	}
	return since, ok
}

func parseClock(clock string) (sinceMidnight time.Duration, ok bool) {
	if strings.Count(clock, ":") == 3 { // Some logs put a colon before the milliseconds.
		last := strings.LastIndexByte(clock, ':')
		clock = clock[:last] + "." + clock[last+1:]
	}
	midnight := time.Date(0, time.January, 1, 0, 0, 0, 0, time.UTC) // of the day that a layout without a date gives
	t, err := time.Parse(clockLayout(clock), clock)
	return t.Sub(midnight), err == nil
}

// clockLayout allows a fraction after the seconds. A clock without colons is found only after a T, or before am or pm.
func clockLayout(clock string) string {
	colons := strings.Count(clock, ":")
	switch {
	case colons == 2:
		return "15:4:5"
	case colons == 1:
		return "15:4"
	case len(clock) <= 2:
		return "15"
	case len(clock) == 4:
		return "1504"
	}
	return "150405"
}

func splitSpelling(s string) (p spelling, ok bool) {
	s = strings.ToLower(s)
	s = strings.Replace(s, "a.m", "am", 1)
	s = strings.Replace(s, "p.m", "pm", 1)
	s = cutMonotonicReading(s)
	s, comment := cutComment(s)
	p.date = make([]string, 0, 3)
	for s != "" {
		length := p.take(s)
		if length == 0 {
			return p, false
		}
		p.afterSpace = s[0] == ' '
		s = s[length:]
	}
	p.zone = cmp.Or(p.zone, comment)
	p.offset = cmp.Or(p.offset, offsetIn(comment))
	return p, true
}

// offsetIn returns the offset that ends a comment, as in "CST (UTC+8)", or "".
func offsetIn(comment string) string {
	sign := strings.LastIndexAny(comment, "+-")
	isZoneName := strings.Contains(comment, "/") // such as Etc/GMT+5
	if sign < 0 || isZoneName || leadingDigits(comment[sign+1:]) == 0 {
		return ""
	}
	return comment[sign:]
}

// cutComment cuts out a zone's name in brackets, as in "+0100 (Central European Time)" and "+01:00[Europe/Berlin]".
func cutComment(s string) (rest, comment string) {
	start := strings.IndexAny(s, "([")
	if start < 0 {
		return s, ""
	}
	end := strings.LastIndexAny(s, ")]")
	if end < start {
		return s, ""
	}
	return s[:start] + " " + s[end+1:], s[start+1 : end]
}

// cutMonotonicReading cuts off the "m=+0.0001" that ends Go's String form.
func cutMonotonicReading(s string) string {
	before, reading, _ := strings.Cut(s, " m=")
	if strings.Contains(reading, " ") {
		return s
	}
	return before
}

// take puts what s starts with into its part, and returns its length. It returns 0 if that belongs in no time.
func (p *spelling) take(s string) (length int) {
	digitFollows := len(s) > 1 && isDigit(s[1])
	switch {
	case isDigit(s[0]):
		return p.takeNumber(s)
	case s[0] == 't' && digitFollows && p.clock == "":
		return 1 + p.takeClock(s[1:])
	case s[0] == '+' && digitFollows, s[0] == '-' && digitFollows && (p.clock != "" || p.zone != ""):
		return p.takeOffset(s)
	case isLetter(s[0]):
		return p.takeWord(s)
	}
	r, size := utf8.DecodeRuneInString(s)
	if unicode.IsSpace(r) || strings.ContainsRune("-/.,:_'年月日", r) {
		return size
	}
	return 0
}

func isLetter(c byte) bool { return c >= 'a' && c <= 'z' }

func (p *spelling) takeNumber(s string) (length int) {
	length = leadingDigits(s)
	// Not every colon is a clock's: Apache writes 13/Feb/2024:09:30:00, and a camera 2024:02:13 09:30:00.
	isHour := length <= 2 && strings.HasPrefix(s[length:], ":")
	lacksMonthOrDay := len(p.date) > 0 && len(p.date) < 3 && len(p.date[0]) == 4
	if !isHour || lacksMonthOrDay && !p.afterSpace {
		p.date = append(p.date, s[:length])
		return length
	}
	if p.clock != "" {
		return 0
	}
	return p.takeClock(s)
}

// takeClock takes digits, with colons between them and a point or comma before a fraction.
func (p *spelling) takeClock(s string) (length int) {
	length = endOfDigitGroups(s, ":.,")
	p.clock = s[:length]
	return length
}

func (p *spelling) takeOffset(s string) (length int) {
	length = 1 + endOfDigitGroups(s[1:], ":")
	if p.offset == "" {
		p.offset = s[:length]
		return length
	}
	// Go's String repeats the offset of a zone that has no name, as in "+0300 +03".
	if strings.HasPrefix(p.offset, s[:length]) {
		return length
	}
	return 0
}

// endOfDigitGroups returns the length of the digits that s starts with, and of any further digits that a joiner ties to them.
func endOfDigitGroups(s, joiners string) int {
	end := leadingDigits(s)
	for end+1 < len(s) && strings.IndexByte(joiners, s[end]) >= 0 && isDigit(s[end+1]) {
		end += 1 + leadingDigits(s[end+1:])
	}
	return end
}

func (p *spelling) takeWord(s string) (length int) {
	for length < len(s) && isLetter(s[length]) {
		length++
	}
	word := s[:length]
	switch {
	case monthNames[word]:
		p.date = append(p.date, word[:3])
	case weekdayNames[word], fillers[word] && p.clock == "":
		// They add nothing to the date.
	case startsWithMeridiem(word):
		return p.takeMeridiem(word[:2])
	case p.zone != "":
		p.zone += " " + word
	default:
		p.zone = word
	}
	return length
}

// startsWithMeridiem reports whether a word is am or pm, perhaps with a known zone right behind it.
func startsWithMeridiem(word string) bool {
	if !strings.HasPrefix(word, "am") && !strings.HasPrefix(word, "pm") {
		return false
	}
	_, zoneFollows := zoneHours[word[2:]]
	return len(word) == 2 || zoneFollows
}

func (p *spelling) takeMeridiem(word string) (length int) {
	if p.clock == "" && len(p.date) > 0 { // In "9 pm" the hour has been taken for a part of the date.
		last := len(p.date) - 1
		p.clock = p.date[last]
		p.date = p.date[:last]
	}
	if p.clock == "" || p.meridiem != "" {
		return 0
	}
	p.meridiem = word
	return len(word)
}

use super::*;

fn evaluate(source: &str, value: &str) -> Result<Json, Failure> {
    let variable = Variable::new(&value.parse().unwrap());
    Program::compile(source).unwrap().evaluate(&[("self", &variable)], &mut 1_000_000)
}

#[test]
fn has_the_functions_of_kubernetes() {
    for source in [
        "self.list.isSorted() && self.list.sum() == 6 && self.list.min() == 1 && self.list.max() == 3",
        "self.list.indexOf(2) == 1 && self.list.lastIndexOf(9) == -1 && 'abc'.indexOf('c') == 2",
        "self.name.matches('^a\\\\d$') && 'a1b22'.find('[0-9]+') == '1'",
        "'a1b22'.findAll('[0-9]+') == ['1', '22']",
        "'a-b'.replace('-', '+').split('+').join('.').upperAscii() == 'A.B' && ['a', 'b'].join() == 'ab'",
        "sets.contains(self.list, [1]) && sets.equivalent([1, 1], [1]) && !sets.intersects([1], [2])",
        "quantity('1Gi').isGreaterThan(quantity('1G')) && quantity('1k').add(1).asInteger() == 1001",
        "!isQuantity('x') && isIP('::1') && ip('10.0.0.1').family() == 4 && !isCIDR('10.0.0.0/33')",
        "cidr('10.0.0.0/8').containsIP('10.1.2.3') && !cidr('10.0.0.0/16').containsCIDR('10.0.0.0/8')",
        "isURL('https://a.example:8/x?y') && url('https://a.example:8/x').getHostname() == 'a.example'",
        "self.?absent.orValue(4) == 4 && self.x__dash__y == 1 && duration('1m') > duration('1s')",
        "self.map.map(key, key) == ['a', 'b', 'c', 'd', 'e'] && type(self.name) == string",
        "['10.0.0.1'].all(ip, ip.startsWith('10.')) && optional.of(1).hasValue() && 'a'.contains('a')",
        "!format.dns1123Label().validate('a').hasValue() && format.dns1123Label().validate('A').hasValue()",
    ] {
        let value = r#"{"list": [1, 2, 3], "name": "a1", "x-y": 1, "map": {"e": 1, "a": 1, "d": 1, "c": 1, "b": 1}}"#;
        assert_eq!(evaluate(source, value), Ok(true.into()), "{source}");
    }
}

#[test]
fn what_would_run_away_is_stopped() {
    let list = format!("[{}]", ["1"; 1000].join(","));
    let doubling = |step: &str| format!("size(['ab']{}) > 0", format!(".map(x, {step})").repeat(40));
    for source in [
        "self.all(a, self.all(b, self.all(c, a + b + c > 0)))".into(),
        "self.all(a, self.all(b, self.all(c, a > 0)) || true)".into(),
        "self.all(a, size(lists.range(1000000)) > 0)".into(),
        "size(lists.range(100000).distinct()) > 0".into(),
        format!("size('aaaaaaaaaa'{}) > 0", ".replace('a', 'aaaaaaaaaa')".repeat(12)),
        doubling("x + x"),
        doubling("[x, x]"),
    ] {
        assert_eq!(evaluate(&source, &list), Err(Failure::TooCostly), "{source}");
    }
}

#[test]
fn a_key_costs_the_same_to_find_in_any_map_and_an_item_more_in_a_longer_list() {
    let keys = Vec::from_iter((0..2_000).map(|index| format!("\"{index}\""))).join(",");
    let value = format!(r#"{{"list": [{keys}], "map": {{{}: 1}}}}"#, keys.replace(',', ": 1,"));
    assert_eq!(evaluate("self.list.all(key, key in self.map)", &value), Ok(true.into()));
    assert_eq!(evaluate("self.list.all(key, key in self.list)", &value), Err(Failure::TooCostly));
}

#[test]
fn the_cost_of_a_pattern_does_not_depend_on_what_ran_before() {
    let cost = |source: &str| {
        let mut left = 1_000_000;
        let patterns = Variable::new(&["a+", "b+", "a+"].into());
        assert_eq!(Program::compile(source).unwrap().evaluate(&[("self", &patterns)], &mut left), Ok(true.into()));
        1_000_000 - left
    };
    let computed = "self.all(pattern, 'ab'.matches(pattern))";
    let first = cost(computed);
    assert_eq!(cost(computed), first);
    assert_eq!(first / cost::PATTERN_COST as u64, 2);
    assert_eq!(cost("'ab'.find('b?') == ''") / cost::PATTERN_COST as u64, 0);
}

#[test]
fn what_cannot_run_does_not_compile() {
    let nested = format!("{}1{}", "[".repeat(500), "]".repeat(500));
    let chained = ["1"; 2000].join(" + ");
    for source in ["1 +", "self.frobnicate()", "Thing{a: 1}", &nested, &chained] {
        assert!(Program::compile(source).is_err(), "{source}");
    }
}

#[test]
fn has_the_language_itself() {
    for source in [
        "1 + 2 * 3 - 8 / 3 % 2 == 7 && -9223372036854775808 < 0 && 0x10u == 16u && 1e2 == 100.0 && .5 == 0.5",
        "1 == 1.0 && 1u < 1.5 && [1] == [1.0] && {1: 'a'}[1u] == 'a' && 1 != 'a' && !(0.0 / 0.0 < 1.0)",
        r#"'\x41\101\u0041\n' == "AAA\n" && r'\n'.size() == 2 && b'\xff'.size() == 1 && '''a'b''' == "a'b" // end"#,
        "(self.absent || true) && !(self.absent && false) && [0, 1].exists(x, 1 / x == 1) && (true ? 1 : 1 / 0) == 1",
        "has(self.name) && !has(self.absent) && 'name' in self && 2 in [1, 2] && self.?absent.x.or(optional.of(1)).value() == 1",
        "[?self.?absent, ?self.?name] == ['é1'] && {?'k': self.?absent} == {} && self.?name.optMap(x, size(x)).value() == 2",
        "[1, 2, 3].map(x, x > 1, x * 2) == [4, 6] && [1, 2].filter(x, x > 1) == [2] && [1, 1].exists_one(i, x, i == x)",
        "{'a': 1}.transformMap(k, v, v + 1) == {'a': 2} && ['a'].transformMapEntry(i, x, {x: i}) == {'a': 0}",
        "self.name.charAt(1) == '1' && self.name.substring(1) == '1' && 'ab'.split('') == ['a', 'b'] && 'aba'.lastIndexOf('a', 1) == 0",
        "'%s %d %.1f %x %s %%'.format(['a', 1, 0.25, 255, [1, 'b']]) == 'a 1 0.2 ff [1, \"b\"] %'",
        "int('1') + int(1.9) == 2 && string(1.5) == '1.5' && double(1u) == 1.0 && bool('true') && type(1) != type(1u)",
        "timestamp('2025-01-01T23:00:00Z') + duration('1h30m') > timestamp(1735776000) && string(duration('-1.5m')) == '-90s'",
        "timestamp('2025-01-01T23:00:00Z').getDate('Asia/Tokyo') == 2 && type(duration('0')) == google.protobuf.Duration",
        "string(timestamp('9999-12-31T23:59:59Z')) == '9999-12-31T23:59:59Z' && int(timestamp('1970-01-01T01:00:01+01:00')) == 1",
        "[[2], [1, 2]].flatten().distinct().sort() == [1, 2] && ['bb', 'a'].sortBy(x, size(x)).slice(0, 1) == ['a']",
    ] {
        assert_eq!(evaluate(source, r#"{"name": "é1"}"#), Ok(true.into()), "{source}");
    }
}

#[test]
fn what_has_no_value_says_why() {
    for (source, why) in [
        ("self.absent && true", "no such key: absent"),
        ("9223372036854775807 + 1", "integer overflow"),
        ("0u - 1u", "unsigned integer overflow"),
        ("1 / 0", "division by zero"),
        ("[1][1]", "index out of bounds: 1"),
        ("1 + 1.0", "no such overload, or a bad argument: _+_(int, double)"),
        ("{1: 1, 1u: 2}.size()", "a map has a repeated key"),
    ] {
        assert_eq!(evaluate(source, "{}").map_err(|failure| failure.to_string()), Err(why.into()), "{source}");
    }
}

#[test]
fn no_text_makes_it_panic() {
    let pieces =
        r#"self . ? [ ] ( ) { } , : ' " \ 1 0x 1e - ! + && == in é b r u all(x, has( map( format( '%. '%s' size("#;
    let (pieces, mut rng) = (Vec::from_iter(pieces.split(' ')), crate::Rng::with_seed(0));
    let variable = Variable::new(&["é"].into());
    let sources = (0..50_000).map(|_| String::from_iter((0..rng.u8(1..8)).map(|_| pieces[rng.usize(..pieces.len())])));
    let programs = sources.filter_map(|source| Program::compile(&source).ok());
    assert!(programs.filter(|it| it.evaluate(&[("self", &variable)], &mut 1000).is_ok()).count() > 100);
}

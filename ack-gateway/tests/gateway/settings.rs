//! Each mistake in the file is named, with its line.

use ack_gateway::ProxySettings;

const TOP: &str = "origin = 'https://api.example.com'
upstream = 'http://127.0.0.1:8000'
trust = 'any'
receipt_issuer = 'https://pay.example.com'
";

/// The mistake must be on the line that ends in `#!`.
#[track_caller]
fn refused(text: &str, cause: &str) {
    let error = ProxySettings::parse(text).expect_err(text);
    let line = text[..error.offset()].matches('\n').count();
    assert!(error.to_string().contains(cause), "{text}\n{error}");
    assert!(text.lines().nth(line).unwrap().ends_with("#!"), "{text}\nline {}: {error}", line + 1);
    assert!(!error.to_string().contains("s3cret"), "{error}");
}

#[test]
fn a_wrong_value_is_blamed_on_its_line() {
    let meter = |top_up: &str, unit: &str| {
        format!(
            "[route.meter]\n{top_up}\n[[route.meter.units]] {unit}\nname = 'token'\nat_most = 10"
        )
    };
    for (keys, cause) in [
        ("price = '1.000 EUR' #!", "two ways"),
        ("[route.tools]\na = '1.000 EUR' #!", "two ways"),
        (&(meter("top_up = '20.000 EUR' #!", "") + "\nprice = '1 EUR'"), "two ways"),
        (&(meter("top_up = '20 EUR'", "#!") + "\nprice = '1.000 EUR'"), "two ways"),
        ("price = '1 USD'\nreceipt_issuer = 'pay.example.com' #!", "starts with https://"),
        ("price = 5 #!", "expected a string"),
        ("prize = '1 USD' #!", "unknown field `prize`"),
        ("open = true\nmethods = ['GET, POST'] #!", "looks like"),
        ("open = true\nmethods = [] #!", "empty"),
        ("open = true\nmethods = 'TRACE' #!", "never"),
        ("open = true\nupstream = 'localhost:8000' #!", "looks like"),
        ("open = true\nupstream = 'http://me:s3cret@a' #!", "no user"),
        ("open = true\nupstream = { url = 'http://a', timeout = 1 } #!", "unknown field"),
        ("open = true\nupstream = { url = 'http://a', api_key = \"s3cret\\nb\" } #!", "one line"),
        ("open = true\nupstream = { url = 'http://a', api_key = '' } #!", "one line"),
        (
            "open = true\nupstream = { url = 'http://a', api_key = { env = 'NOT_SET' } } #!",
            "NOT_SET",
        ),
        ("open = true\nupstream = { url = 'http://a', headers.ACK_Caller = 'a' } #!", "no header"),
        ("price = 'free'\ntrust = 'all' #!", "`trust` is"),
        ("price = 'free'\ntrust = { owners = ['did:web:a.example'] } #!", "`trust` is"),
        ("price = 'free'\npolicy = 'missing.rego' #!", "missing.rego"),
        ("[route.tools]\na = 'free'\nb = 'dear' #!", "dear"),
        (&(meter("top_up = '1 USD' #!", "") + "\nprice = '1 USD'"), "cannot start a call"),
        (&(meter("top_up = '1 USD'", "#!") + "\nprice = '1 USD'\nper = 3"), "no exact price"),
        (&(meter("top_up = '1 USD'", "") + "\nprice = '1 USD'\npointer = 'usage' #!"), "a pointer"),
        ("open = true\n[tls] #!\ncertificate = 'Cargo.toml'\nkey = 'b'", "no certificate"),
        (
            "open = true\n[[token]]\nasset = 'USDC on moon' #!\npay_to = ''\nfacilitator = ''",
            "moon",
        ),
        (
            "open = true\n[[token]]\nasset = 'usdc on base'\npay_to = '0x1' #!\nfacilitator = ''",
            "0x",
        ),
    ] {
        refused(&format!("{TOP}[[route]]\npath = '/a'\n{keys}"), cause);
    }
}

#[test]
fn a_route_says_what_it_costs_and_has_no_key_without_effect() {
    let meter = "meter = { top_up = '1 USD', units = [] }";
    for (keys, cause) in [
        ("", "needs a `price`"),
        ("open = true\nprice = '1 USD'", "`anonymous = true`"),
        ("open = true\npolicy = 'a.rego'", "checks and charges nothing"),
        ("price = '1 USD'\ntools = {}", "stands without"),
        ("price = '1 USD'\nuses = 2\nperiod_seconds = 60", "not both"),
        ("price = 'free'\nuses = 2", "a pass needs"),
        ("price = '1 USD'\npass = 'all'", "`pass` needs"),
        ("price = 'free'\nrepeats = 'safe'", "costs something"),
        ("price = 'free'\nsettle_first = true", "`settle_first` is for"),
        ("price = 'free'\nallow_unaddressed = true", "is for `a2a`"),
        (&format!("{meter}\nanonymous = true"), "go together"),
        (&format!("{meter}\nprice = '1 USD'"), "go together"),
    ] {
        refused(&format!("{TOP}[[route]] #!\npath = '/a'\n{keys}"), cause);
    }
}

#[test]
fn a_path_is_plain_and_has_one_route_for_each_method() {
    let first = "[[route]]\npath = '/a/{id}'\nmethods = 'GET'\nopen = true";
    for (path, more, cause) in [
        ("report", "", "no `/`"),
        ("/a//b", "", "empty segment"),
        ("/a?b=c", "", "no query"),
        ("/a/*/b", "", "`{name}`"),
        ("/a*", "", "`{name}`"),
        ("/a/:id", "", "`{name}`"),
        ("/a/{rest:path}", "", "`{name}`"),
        ("/A/{id}", "", "spell them alike"),
        ("/a/{id}/", "", "spell them alike"),
        ("/a/{other}", "methods = ['POST', 'HEAD']", "same method"),
        ("/b", "methods = 'HEAD'", "goes with GET"),
        ("/b/*", "a2a = 'json-rpc'", "such as /a2a"),
        ("/b", "a2a = 'rest'", "such as /a2a"),
    ] {
        refused(
            &format!("{TOP}{first}\n[[route]]\npath = '{path}' #!\nprice = 'free'\n{more}"),
            cause,
        );
    }
}

#[test]
fn a_pass_cannot_be_had_for_less_on_another_route() {
    let first = format!(
        "{TOP}[[route]]\npath = '/a'\nprice = '2 USD'\nuses = 5\npass = 'all'\n\
         [[route]]\npath = '/b'\npass = 'all'\n"
    );
    for terms in [
        "uses = 5\nprice = '1 USD' #!",
        "uses = 50\nprice = '2 USD' #!",
        "period_seconds = 5\nprice = '2 USD' #!",
        "uses = 5\nprice = '2 USD' #!\nreceipt_issuer = 'https://play.example.com'",
        "uses = 5\ntools.a = '2 USD'\ntools.b = '0.01 USD' #!",
    ] {
        refused(&format!("{first}{terms}"), "the same price");
    }
    ProxySettings::parse(&format!("{first}uses = 5\ntools = {{ a = '2.00 usd', b = 'free' }}"))
        .unwrap();
}

#[test]
fn a_file_with_a_token_can_have_a_pass() {
    let token = "[[token]]\nasset = 'USDC on base'\nfacilitator = 'https://a.example'\n\
                 pay_to = '0x71C7656EC7ab88b098defB751B7401B5f6d8976F'";
    let route = "[[route]]\npath = '/a'\nprice = '1 USD'\nuses = 5";
    assert_eq!(
        ProxySettings::parse(&format!("{TOP}{token}\n{route}")).unwrap().routes().count(),
        1
    );
}

#[test]
fn what_the_top_leaves_out_each_route_must_say() {
    let without = |key: &str| TOP.replace(&format!("\n{key}"), "\n#");
    refused(&(without("upstream") + "[[route]] #!\npath = '/'\nopen = true"), "`upstream`");
    refused(&(without("trust") + "[[route]] #!\npath = '/'\nprice = 'free'"), "whom");
    refused(&(without("receipt") + "[[route]]\npath = '/'\nprice = '1 USD' #!"), "whose receipts");
    refused("origin = 'http://api.example.com' #!", "loopback only");
    refused("origin = 'https://api.example.com' #!", "no [[route]]");
}

#[test]
fn the_routes_are_summed_up() {
    let routes = "[[route]]\npath = '/a'\nmethods = ['get', 'PUT']\nprice = '1 USD'\nuses = 5\n\
                  [[route]]\npath = '/*'\nopen = true";
    let settings = ProxySettings::parse(&format!("{TOP}{routes}")).unwrap();
    let expected = [
        "GET,PUT /a -> http://127.0.0.1:8000: 1 USD for 5 uses, for trusted callers",
        "* /* -> http://127.0.0.1:8000: free, for anybody",
    ];
    assert_eq!(settings.routes().collect::<Vec<_>>(), expected);
}

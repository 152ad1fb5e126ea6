use serde_json::json;

use super::relay::{self, Fault, Method, Request};
use super::*;

#[test]
fn canonical_json_is_sorted_bare_and_minimally_escaped() {
    let value = json!({
        "\u{ff5e}": 1,
        "😀": 2,
        "b": [{ "z": 1, "gone": null, "a": 2 }, "é/\u{7f}\u{2028}"],
        "a": "\"\\\u{8}\t\n\u{c}\r\u{1f}",
    });
    let expected = concat!(
        r#"{"a":"\"\\\b\t\n\f\r\u001f","b":[{"a":2,"z":1},"#,
        "\"é/\u{7f}\u{2028}\"],\"😀\":2,\"\u{ff5e}\":1}",
    );
    assert_eq!(canonical(&value), expected);
}

#[test]
fn the_strict_reader_refuses_what_peers_could_read_differently() {
    let nested = |depth: usize| format!("{}1{}", "{\"a\":".repeat(depth), "}".repeat(depth));
    assert!(parse_object(nested(127).as_bytes()).is_ok());
    assert!(parse_object(br#" { "b" : "\ud83d\ude00", "a" : [ ] } "#).is_ok());
    for text in [
        "",
        "[]",
        "{}{}",
        "\u{feff}{}",
        r#"{"a":1,"\u0061":1}"#,
        r#"{"a":[{"b":1,"b":1}]}"#,
        r#"{"a":"\ud800"}"#,
        r#"{"\udc00":1}"#,
        &nested(128),
    ] {
        assert!(parse_object(text.as_bytes()).is_err(), "{text}");
    }
}

#[test]
fn a_count_is_a_plain_safe_integer() {
    let read = |text| count(&serde_json::from_str(text).unwrap());
    assert_eq!(read("0"), Some(0));
    assert_eq!(read("9007199254740991"), Some((1 << 53) - 1));
    for text in ["9007199254740992", "1.0", "1e2", "-0", "-1", "\"1\"", "null"] {
        assert_eq!(read(text), None, "{text}");
    }
}

#[test]
fn names_are_measured_in_utf16_units() {
    assert_eq!(check_name(&"𝄞".repeat(16)), Ok(()));
    assert_eq!(check_name(&format!("a{}", "𝄞".repeat(16))), Err(NameError::TooLong));
    assert_eq!(check_name(" \u{3000}"), Err(NameError::Blank));
    assert_eq!(check_name("A\u{9b}da"), Err(NameError::ControlCharacter));
}

#[test]
fn queries_decode_by_rfc_3986() {
    let query = "room=a+b%20c&other=1&%72oom=x=y&room&rooms=2";
    assert_eq!(query_values(query, "room"), ["a+b c", "x=y", ""]);
    assert!(query_values(query, "token").is_empty());
}

#[test]
fn the_relay_reads_what_a_client_writes() {
    let Method::Hello(Ok(read)) = Request::parse(&hello(1, "Ada", 77)).unwrap().method else {
        panic!("not a hello");
    };
    assert_eq!((read.display_name.as_str(), read.awareness_client_id), ("Ada", Some(77)));
    let request = Request::parse(&rename(2, "Bob")).unwrap();
    assert_eq!(request.id, 2);
    assert!(matches!(request.method, Method::Rename(Ok(name)) if name == "Bob"));
}

#[test]
fn a_wrongly_typed_hello_member_outranks_a_bad_name() {
    for member in ["awareness_client_id", "capabilities", "client"] {
        let text = format!(
            r#"{{"id":1,"method":"session.hello","params":{{"display_name":" ","{member}":null}},"v":"selvage/2"}}"#
        );
        let method = Request::parse(&text).unwrap().method;
        assert!(matches!(method, Method::Hello(Err(fault)) if fault.code == "bad_message"));
    }
}

#[test]
fn a_client_reads_what_the_relay_writes() {
    let ada = PeerInfo { awareness_client_id: None, display_name: "Ada".into(), peer_id: "p-1".into() };
    let keepalive = Keepalive::default();
    let fault = Fault::new("bad_params", "why");
    let (code, message) = ("bad_params".to_owned(), "why".to_owned());
    let cases = [
        (
            relay::seated("r-1", Some("t"), &ada, &[&ada], keepalive),
            ServerMessage::Seated {
                room_id: "r-1".into(),
                token: Some("t".into()),
                own: ada.clone(),
                peers: vec![ada.clone()],
                keepalive,
            },
        ),
        (relay::peer_joined(&ada), ServerMessage::PeerJoined(ada.clone())),
        (relay::peer_left(&ada), ServerMessage::PeerLeft { peer_id: "p-1".into() }),
        (
            relay::peer_renamed(&ada),
            ServerMessage::PeerRenamed { peer_id: "p-1".into(), display_name: "Ada".into() },
        ),
        (relay::success(3), ServerMessage::Response { id: 3, error: None }),
        (fault.response(4), ServerMessage::Response { id: 4, error: Some((code.clone(), message.clone())) }),
        (fault.event(), ServerMessage::Error { code, message }),
        (r#"{"event":"room.gone","v":"selvage/2"}"#.into(), ServerMessage::RoomGone),
        (r#"{"event":"x.new","v":"selvage/2"}"#.into(), ServerMessage::Unknown),
    ];
    for (text, expected) in cases {
        assert_eq!(ServerMessage::parse(&text), Ok(expected));
    }

    let spinning = Keepalive { awareness_renew_ms: 0, ..keepalive };
    let text = relay::seated("r-1", None, &ada, &[], spinning);
    assert_eq!(ServerMessage::parse(&text), Err(MessageError::Member("keepalive")));
    let text = r#"{"event":"peer.left","v":"selvage/1"}"#;
    assert_eq!(ServerMessage::parse(text), Err(MessageError::Version));
}

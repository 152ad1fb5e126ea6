use serde_json::{Value, json};

use super::*;
use crate::document::Anchor;

fn resolve(document: &mut Document, name: &str, anchor: &Value) -> Option<usize> {
    let at = document.resolve(name, &Anchor::from_json(anchor)?)?;
    Some(at.0)
}

#[test]
fn the_anchor_vector_passes() {
    let Some(file) = shared_file("vectors/anchors/relative-position.json") else {
        return;
    };
    let vector: Value = serde_json::from_slice(&file).unwrap();
    let (name, given) = (vector["path"].as_str().unwrap(), &vector["document"]);
    let update = hex::decode(given["update"].as_str().unwrap()).unwrap();

    let mut author = Document::new(given["client"].as_u64().unwrap() as u32);
    author.seed(&path(name), given["text"].as_str().unwrap());
    assert_eq!(author.take_local().concat(), update);
    let mut reader = Document::new(1);
    apply(&mut reader, &update);
    for library in [&vector["yjs"], &vector["yrs"]] {
        let at = resolve(&mut reader, name, &library["anchor"]).unwrap();
        assert_eq!(at, library["offset"]);
        let ours = reader.anchor(name, CharOffset(at)).unwrap();
        assert_eq!(ours.to_json(name), vector["yjs"]["anchor"]);
    }
}

#[test]
fn anchors_resolve_as_the_wire_says() {
    // Clocks: a 0, the emoji 1 and 2, b 3 (deleted), c 4; and 5 is in another text.
    let (mut host, _) = pair("a😀bc");
    host.seed(&path("other"), "z");
    replace(&mut host, "a", 2, 1, "");
    let item = |clock: u64| json!({ "client": 1, "clock": clock });
    let cases = [
        (json!({ "item": item(4) }), Some(2)),
        (json!({ "item": item(4), "assoc": 7, "more": [] }), Some(2)),
        (json!({ "item": item(4), "assoc": -0.5 }), Some(3)),
        (json!({ "item": item(2), "assoc": -1 }), Some(2)),
        (json!({ "item": item(2) }), Some(1)),
        (json!({ "item": item(3) }), Some(2)),
        (json!({ "item": item(3), "assoc": -1 }), Some(2)),
        (json!({ "item": item(0), "type": null }), Some(0)),
        (json!({ "item": item(5) }), None),
        (json!({ "item": item(6) }), None),
        (json!({ "item": item(u32::MAX.into()) }), None),
        (json!({ "item": item(1 << 32) }), None),
        (json!({ "item": { "client": u64::MAX, "clock": 0 } }), None),
        (json!({ "item": item(0), "tname": "other" }), None),
        (json!({ "item": item(0), "tname": 5 }), None),
        (json!({ "item": item(0), "assoc": "left" }), None),
        (json!({ "tname": "a" }), Some(3)),
        (json!({ "tname": "a", "assoc": -1 }), Some(0)),
        (json!({ "tname": "a", "item": 1 }), None),
        (json!({ "tname": "other" }), None),
        (json!({ "type": item(0) }), None),
        (json!({}), None),
        (json!(1), None),
    ];
    for (anchor, expected) in cases {
        assert_eq!(resolve(&mut host, "a", &anchor), expected, "{anchor}");
    }
}

#[test]
fn anchors_need_the_text_and_never_create_it() {
    let (mut host, _) = pair("abc");
    assert_eq!(host.anchor("a", CharOffset(4)), None);
    assert_eq!(host.anchor("b", CharOffset(0)), None);
    assert_eq!(resolve(&mut host, "b", &json!({ "tname": "b" })), None);
    assert!(copy_of(&mut host, 3).text("b").is_none());
}

use super::*;

/// The prose, with a hole shown as ¤ and the start of a list's item as •.
fn prose(wikitext: &str) -> String {
    let mut renderer = Renderer::default();
    let text = renderer.render(wikitext, &["datei".into(), "kategorie".into()]);
    text.replace(HOLE, "¤").replace(char::from(NOT_PROSE), "•")
}

#[test]
fn each_kind_of_markup() {
    let cases = [
        (
            "[[Kingdom of Spain|Spain]] and [[Peru]]vian",
            "Spain and Peruvian",
        ),
        (
            "[[File:A.png|thumb|In [[Mali]],\nby [http://a.b c]]] Togo",
            "Togo",
        ),
        ("[[Datei:A|x]][[Bild:A.JPG|y]][[kategorie:B]]Togo", "Togo"),
        (
            "Togo [[de:Togo]] [[zh-min-nan:Togo]] [[Category:Togo|T]]",
            "Togo",
        ),
        (
            "[[Mission: Peru]], [[:Category:Chad|Chad]], [[wikt:sand|sand]]",
            "Mission: Peru, Chad, sand",
        ),
        ("'''Chad''''s ''own'' '''''lake'''''", "Chad's own lake"),
        (
            "A<ref name=\"a/b\">x {{y</ref><ref name=b/> b<REF>z</REF >.",
            "A b.",
        ),
        ("A <!-- {{ --> b\n<!-- c -->\nd<!-- never closed", "A b d"),
        (
            "A [http://a.b/c?d=e the [[site]]] [https://x.y] b",
            "A the site b",
        ),
        ("See https://example.org/Chad now", "See ¤ now"),
        (
            "Chad covers {{convert|5|km2}}.{{sfn|A|2000}}",
            "Chad covers ¤.",
        ),
        (
            "{{formatnum:12000}} {{lang|fr|[[a|b]] {{nowrap|1=c=d}}}}",
            "12000 b c=d",
        ),
        (
            "He said:{{Quote|author=X|text=Be free.}}Then",
            "He said:\nBe free.\nThen",
        ),
        ("{{Infobox\n| a = {{b|Mali}}\n}}\nTogo", "Togo"),
        (
            "==Laos==\n=== B === <!-- c -->\nLaos is\ngreen.\n\nNext",
            "Laos is green.\nNext",
        ),
        (
            "{| class=x\n|-\n| Mali\nmore\n{|\n|a\n|}\nChad\n|}\nTogo",
            "Togo",
        ),
        ("{|\n| Mali\n{{end}}\n==Next==\nTogo", "Togo"),
        ("<table><tr><td>Mali</td></tr></table>Togo", "Togo"),
        ("A:\n* b\n#: c\nD", "A:\n•b\n•c\nD"),
        (
            "x <math>{{a}}</math> <nowiki>[[b]]</nowiki> 1 < 2",
            "x ¤ [[b]] 1 < 2",
        ),
        (
            "Chad<sup>1</sup> H<sub>2</sub>O <span style=\"a\">b</span>",
            "Chad¤1 H¤2O b",
        ),
        (
            "a&nbsp;b &#233;&#x41; AT&T &lt;ref&gt;",
            "a\u{A0}b éA AT&T <ref>",
        ),
        ("Chad{{nowrap| is }}dry", "Chad is dry"),
        ("__NOTOC__\n----\na_b", "a_b"),
        ("a {{b [[c", "a {{b [[c"),
    ];
    for (wikitext, expected) in cases {
        assert_eq!(prose(wikitext), expected, "{wikitext}");
    }
}

/// At this size a quadratic pass would run for hours.
#[test]
fn unclosed_and_nested_markup_ends() {
    let pairs = [
        ("{{nowrap|a", "}}"),
        ("{{quote|a", "}}"),
        ("[[a:b ", "]]"),
        ("<ref>", "</re"),
        ("<b ", "<"),
        ("[http://a ", "[["),
        ("<nowiki>", "&#"),
        ("{|\n", "__A"),
        ("[[a", "://"),
    ];
    for (opening, closing) in pairs {
        let text = opening.repeat(200_000) + &closing.repeat(200_000);
        assert!(prose(&text).len() <= 2 * text.len(), "{opening}");
    }
}

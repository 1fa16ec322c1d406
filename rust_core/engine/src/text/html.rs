//! Extracts the visible text of HTML.

use std::borrow::Cow;

use html5gum::emitters::callback::{CallbackEmitter, CallbackEvent};
use html5gum::{Span, State, Tokenizer};

#[rustfmt::skip]
const HIDDEN_TAGS: [&str; 13] = [
    "script", "style", "noscript", "iframe", "noembed", "template", "nav", "footer", "svg", "aside", "select", "textarea", "button",
];
/// The content of these leading `HIDDEN_TAGS` is not markup, so it is hidden even if unclosed.
const RAW_TEXT_TAG_COUNT: usize = 2;
const INLINE_TAGS: [&str; 10] = [
    "a", "b", "i", "u", "em", "strong", "span", "sub", "sup", "font",
];
/// Tags that identify HTML even without an end tag.
const UNCLOSED_TAGS: [&str; 7] = ["p", "br", "hr", "img", "div", "li", "html"];
/// Feeds and exports escape HTML repeatedly.
const MAX_ESCAPE_DEPTH: usize = 3;

/// Returns the visible text. Plain text is unchanged, including `a<b` and `<name@host>`.
pub fn strip_html(text: &str) -> Cow<'_, str> {
    let mut visible = Cow::Borrowed(text);
    for depth in 0..=MAX_ESCAPE_DEPTH {
        // A single escaped tag, as in `the &lt;div&gt; element`, is visible text.
        let unclosed_tags = if depth == 0 {
            &UNCLOSED_TAGS[..]
        } else {
            &["br"]
        };
        let Some(decoded) = decode_markup(&visible, unclosed_tags) else {
            break;
        };
        visible = Cow::Owned(decoded);
    }
    visible
}

/// Returns `None` for plain text.
fn decode_markup(text: &str, unclosed_tags: &[&str]) -> Option<String> {
    let bytes = text.as_bytes();
    let mut has_entities = false;
    for index in memchr::memchr2_iter(b'<', b'&', bytes) {
        let suffix = &bytes[index + 1..];
        has_entities |= bytes[index] == b'&' && starts_entity(suffix);
        if bytes[index] == b'<' && starts_tag(suffix, unclosed_tags) {
            return Some(extract_visible_text(text));
        }
    }
    has_entities.then(|| extract_visible_text(&text.replace('<', "&lt;")))
}

fn measure_name(suffix: &[u8]) -> usize {
    suffix
        .iter()
        .take(12)
        .take_while(|byte| byte.is_ascii_alphanumeric())
        .count()
}

fn starts_entity(suffix: &[u8]) -> bool {
    let name = suffix.strip_prefix(b"#").unwrap_or(suffix);
    let length = measure_name(name);
    length > 1 && name.get(length) == Some(&b';')
}

fn starts_tag(suffix: &[u8], unclosed_tags: &[&str]) -> bool {
    let name = suffix.strip_prefix(b"/").unwrap_or(suffix);
    let (tag, after) = name.split_at(measure_name(name));
    let is_end_tag = name.len() < suffix.len() && !tag.is_empty() && after.starts_with(b">");
    let is_unclosed_tag =
        contains_tag_name(tag, unclosed_tags) && matches!(after.first(), Some(b'>' | b'/' | b' '));
    let has_attribute = !tag.is_empty()
        && after
            .strip_prefix(b" ")
            .is_some_and(|attribute| attribute[measure_name(attribute)..].starts_with(b"=\""));
    is_end_tag
        || ((is_unclosed_tag || has_attribute)
            && after.iter().take(2_000).any(|&byte| byte == b'>'))
}

fn contains_tag_name(tag: &[u8], names: &[&str]) -> bool {
    names
        .iter()
        .any(|name| tag.eq_ignore_ascii_case(name.as_bytes()))
}

fn extract_visible_text(html: &str) -> String {
    let mut visible = String::with_capacity(html.len());
    // For each of `HIDDEN_TAGS`, the length of `visible` at each open start tag. The end tag
    // truncates to it, so an element that is never closed hides nothing.
    let mut open_offsets: [Vec<usize>; HIDDEN_TAGS.len()] = Default::default();
    let mut last_hidden_index = None;
    let find_hidden_index = |name: &[u8]| HIDDEN_TAGS.iter().position(|tag| tag.as_bytes() == name);
    // The callback yields a token for each self-closing tag.
    let mut emitter = CallbackEmitter::new(|event: CallbackEvent<'_>, _: Span<()>| -> Option<()> {
        match event {
            CallbackEvent::OpenStartTag { name } => {
                last_hidden_index = find_hidden_index(name);
                if !contains_tag_name(name, &INLINE_TAGS) {
                    visible.push('\n');
                }
            }
            CallbackEvent::CloseStartTag { self_closing: true } => return Some(()),
            CallbackEvent::CloseStartTag { .. } => {
                open_offsets[last_hidden_index?].push(visible.len())
            }
            CallbackEvent::EndTag { name } if !contains_tag_name(name, &INLINE_TAGS) => {
                if let Some(offset) =
                    find_hidden_index(name).and_then(|index| open_offsets[index].pop())
                {
                    visible.truncate(visible.floor_char_boundary(offset));
                }
                visible.push('\n');
            }
            CallbackEvent::String { value }
                if open_offsets[..RAW_TEXT_TAG_COUNT].iter().all(Vec::is_empty) =>
            {
                visible.push_str(&String::from_utf8_lossy(value));
            }
            _ => {}
        }
        None
    });
    emitter.naively_switch_states(true);
    let mut tokenizer = Tokenizer::new_with_emitter(html, emitter);
    while tokenizer.next().is_some() {
        // `<style/>` and `<title/>` have no content, so they must not start a raw text state.
        tokenizer.set_state(State::Data);
    }
    drop(tokenizer);
    visible
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_words(html: &str) -> Vec<String> {
        strip_html(html)
            .split_whitespace()
            .map(String::from)
            .collect()
    }

    #[test]
    fn plain_text_is_unchanged() {
        for text in ["a<b and c>d", "Mail <name@example.org>", "R&D; AT&T"] {
            assert_eq!(strip_html(text), text);
        }
    }

    #[test]
    fn entities_are_decoded() {
        assert_eq!(strip_html("a<b &amp; caf&eacute; &#65;"), "a<b & café A");
    }

    #[test]
    fn only_block_elements_separate_words() {
        assert_eq!(
            list_words("<p>un<b>done</b></p><p>next</p>"),
            ["undone", "next"]
        );
    }

    #[test]
    fn text_after_a_self_closing_or_unclosed_element_is_visible() {
        for element in [
            "<svg><style/></svg>",
            "<svg><title/><path d='M0'/></svg>",
            "<title/>",
            "<script src='a'/>",
            "<nav>",
            "<title>",
            "<iframe><b>x</b></iframe>",
        ] {
            assert_eq!(
                list_words(&format!("<p>First</p>{element}<p class='a'>Second</p>")),
                ["First", "Second"],
                "{element}"
            );
        }
        assert_eq!(list_words("<p>First</p><script>var truncated"), ["First"]);
    }

    #[test]
    fn escaped_markup_is_removed() {
        let mut html = "<div class=\"entry\"><img src=\"a.png\">Fish &amp; chips</div>".to_owned();
        for _ in 0..3 {
            assert_eq!(list_words(&html), ["Fish", "&", "chips"], "{html}");
            html = html
                .replace('&', "&amp;")
                .replace('<', "&lt;")
                .replace('>', "&gt;")
                .replace('"', "&quot;");
        }
        assert_eq!(strip_html("the &lt;div&gt; element"), "the <div> element");
    }

    #[test]
    fn hidden_elements_are_removed() {
        assert_eq!(
            list_words("<nav>Menu</nav><script>if (a<b) {}</script><p>Story</p>"),
            ["Story"]
        );
    }
}

//! The table of field names and wrappers. Supporting another export format means adding to it.
//!
//! Names are normalized: lowercase, without spaces or punctuation. A dot separates nested names.

use crate::Role;

/// The names of each role's field, in order of precedence.
#[rustfmt::skip]
pub(crate) const ROLE_NAMES: [(Role, &[&str]); Role::COUNT] = [
    (Role::Text, &[
        // X truncates `text` if one of these is present.
        "retweetedstatus.extendedtweet.fulltext", "retweetedstatus.fulltext",
        "retweetedstatus.text", "extendedtweet.fulltext", "notetweet.text",
        "text", "body", "content", "fulltext", "bodytext", "maintext", "articlebody", "articletext",
        "article", "document", "message", "description", "abstract", "comment", "review", "tweet",
        "selftext", "contenttext", "contenthtml", "rawcontent", "tweettext", "caption",
        "reblog.content",
    ]),
    (Role::Title, &["title", "headline", "heading", "subject", "webtitle"]),
    (Role::Summary, &["summary"]),
    // Not `article_id` or `ticket_id`: comments share theirs, and would replace each other.
    (Role::Id, &[
        "idstr", "id", "guid", "uuid", "docid", "documentid", "commit.rkey", "post.uri",
        "delete.status.idstr", "delete.status.id",
    ]),
    (Role::Time, &[
        // Telegram, WordPress and Reddit write local time in `date` or `created`.
        "dateunixtime", "dategmt", "createdutc",
        "time", "published", "publishedat", "pubdate", "publishdate", "publisheddate",
        "publicationdate", "datepublished", "timestamp", "datetime", "date", "createdat", "created",
        "createddate", "datepublish", "publishedtime", "publishtime", "publishedon", "publishedutc",
        "webpublicationdate", "postedat", "postdate", "createdtime", "datecreated", "seendate", "dt",
    ]),
    (Role::Lang, &["lang", "language", "langs", "reblog.language"]),
    (Role::Source, &[
        // X writes the client application in `source`.
        "user.screenname",
        "source", "publisher", "outlet", "site", "domain", "sourcedomain", "sourcename",
        "subreddit", "account.acct", "author.handle",
    ]),
    (Role::Url, &["url", "link", "weburl", "permalink"]),
    (Role::Label, &["label"]),
    (Role::Vector, &["vector", "embedding"]),
];

/// Objects that wrap a record's fields. Other objects are skipped: `user.id` is not the id.
#[rustfmt::skip]
pub(crate) const ENVELOPES: &[&str] = &[
    "_source", "after", "article", "attributes", "channelpost", "commit", "content", "data", "doc",
    "document", "fields", "fulldocument", "item", "legacy", "message", "meta", "metadata", "object",
    "payload", "post", "record", "ticket", "tweet", "value",
];

/// Envelopes of a change event that hold the row's previous state. Only the id is read from them.
pub(crate) const PREVIOUS_STATE_ENVELOPES: &[&str] = &["before", "documentkey"];

/// Members that hold the value of an object in a field: `source.name`, `_id.$oid`.
#[rustfmt::skip]
pub(crate) const VALUE_WRAPPERS: &[&str] = &[
    "name", "rendered", "value", "string", "long",
    "oid", "numberlong", "numberint", "numberdouble",
];
/// The same, for the time only.
pub(crate) const TIME_WRAPPERS: &[&str] = &["date"];
/// A path with this suffix holds milliseconds, whatever its magnitude (MongoDB).
pub(crate) const MILLISECONDS_SUFFIX: &str = ".date.numberlong";
/// Members that hold the text of an object in a list (Telegram entities, MongoDB numbers).
pub(crate) const LIST_ITEM_WRAPPERS: &[&str] = &["text", "value", "numberdouble", "numberint"];

/// Paths that match a name but have another meaning: the target of a Bluesky follow.
pub(crate) const EXCLUDED_PATHS: &[&str] = &["commit.record.subject"];
/// Names that normalization preserves, since their underscores are significant.
pub(crate) const RESERVED_NAMES: &[&str] = &["_source", "__deleted"];

/// In an object that has all of these members (Debezium), `source` describes the connector.
pub(crate) const CHANGE_EVENT_MEMBERS: &[&str] = &["op", "after"];
pub(crate) const CHANGE_EVENT_METADATA: &str = "source";

/// A field whose value marks the record as the removal of its id.
#[derive(Debug, PartialEq)]
pub(crate) struct DeletionMarker {
    pub name: &'static str,
    /// `None` matches any value.
    pub value: Option<&'static str>,
    /// Whether the marker also applies to a record with a text or title.
    pub allows_content: bool,
}

#[rustfmt::skip]
pub(crate) static DELETION_MARKERS: [DeletionMarker; 5] = [
    // Debezium, with and without its envelope.
    DeletionMarker { name: "op", value: Some("d"), allows_content: false },
    DeletionMarker { name: "__deleted", value: Some("true"), allows_content: true },
    // MongoDB change streams, Bluesky Jetstream and X.
    DeletionMarker { name: "operationtype", value: Some("delete"), allows_content: false },
    DeletionMarker { name: "commit.operation", value: Some("delete"), allows_content: false },
    DeletionMarker { name: "delete.status.id", value: None, allows_content: false },
];

/// Lists of records in one page of an API response.
#[rustfmt::skip]
pub(crate) const RECORD_LISTS: &[&str] = &[
    "articles", "children", "data", "feed", "hits", "items", "messages", "posts", "results",
    "statuses",
];
/// Members of an API response that hold referenced objects, not further records.
pub(crate) const RESPONSE_METADATA: &[&str] = &["includes", "included", "errors"];

/// Texts that stand for a missing value (Reddit).
pub(crate) const TEXT_PLACEHOLDERS: &[&str] = &["[removed]", "[deleted]"];
pub(crate) const TIME_PLACEHOLDERS: &[&str] =
    &["", "-", "n/a", "#n/a", "na", "nan", "nat", "none", "null"];
/// A number in an unmapped field is a possible time only if the name contains one of these.
pub(crate) const TIME_NAME_HINTS: &[&str] = &[
    "time", "date", "epoch", "unix", "utc", "creat", "publi", "post", "when", "_at", "ts",
];

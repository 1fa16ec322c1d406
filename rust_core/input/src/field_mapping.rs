//! Assigns roles to field names.

use std::sync::LazyLock;

use compact_str::CompactString;
use hashbrown::{HashMap, HashSet};

use crate::field_names::{self as names, DeletionMarker};
use crate::{Error, MAX_NESTING_DEPTH, Result, TimestampParser};

/// What a field means to a document.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Text,
    Title,
    /// Replaces a missing text, or else a missing title.
    Summary,
    Id,
    Time,
    Lang,
    Source,
    Url,
    Label,
    Vector,
}

impl Role {
    pub(crate) const COUNT: usize = 10;

    pub fn as_str(self) -> &'static str {
        const NAMES: [&str; Role::COUNT] = [
            "text", "title", "summary", "id", "time", "lang", "source", "url", "label", "vector",
        ];
        NAMES[self as usize]
    }

    fn iter() -> impl Iterator<Item = Self> {
        names::ROLE_NAMES.iter().map(|&(role, _)| role)
    }
}

/// Added to the rank for each envelope around a field.
const ENVELOPE_PENALTY: u16 = 100;
const PREVIOUS_STATE_PENALTY: u16 = 2_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct RoleMatch {
    pub role: Role,
    /// Among the fields of a role, the lowest rank is used.
    pub rank: u16,
    /// Whether a value of the wrong type is an error. An alias may have an unrelated meaning,
    /// such as a count of comments, so its value is ignored instead.
    pub is_strict: bool,
}

/// The meanings of one field name.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct FieldMatch {
    /// Filled from the start, with at most one entry per role.
    roles: [Option<RoleMatch>; Role::COUNT],
    pub(crate) deletion_marker: Option<&'static DeletionMarker>,
    pub(crate) is_milliseconds: bool,
}

impl FieldMatch {
    pub fn iter_roles(&self) -> impl Iterator<Item = Role> {
        self.iter_matches().map(|role_match| role_match.role)
    }

    pub(crate) fn iter_matches(&self) -> impl Iterator<Item = RoleMatch> {
        self.roles.iter().map_while(|&role_match| role_match)
    }

    fn insert(&mut self, role_match: RoleMatch) {
        let mut entries = self.roles.iter_mut();
        if let Some(entry) =
            entries.find(|entry| entry.is_none_or(|other| other.role == role_match.role))
        {
            entry.get_or_insert(role_match);
        }
    }
}

/// Indexes of the table in [`names`].
struct NameIndex {
    entries: HashMap<&'static str, NameEntry>,
    /// The proper prefixes of dotted names.
    parents: HashSet<&'static str>,
}

#[derive(Default)]
struct NameEntry {
    alias: Option<(Role, u16)>,
    deletion_marker: Option<&'static DeletionMarker>,
}

static INDEX: LazyLock<NameIndex> = LazyLock::new(|| {
    let mut entries = HashMap::<&str, NameEntry>::new();
    for (role, aliases) in names::ROLE_NAMES {
        for (rank, name) in (0..).step_by(2).zip(aliases) {
            entries.entry(*name).or_default().alias = Some((role, rank));
        }
    }
    for marker in &names::DELETION_MARKERS {
        entries.entry(marker.name).or_default().deletion_marker = Some(marker);
    }
    let parents = (entries.keys())
        .flat_map(|&name| name.match_indices('.').map(move |(end, _)| &name[..end]))
        .collect();
    NameIndex { entries, parents }
});

static DEFAULT_MATCHES: LazyLock<HashMap<&str, FieldMatch>> = LazyLock::new(|| {
    let (mapping, names) = (FieldMapping::default(), INDEX.entries.keys());
    names
        .filter_map(|&name| Some((name, mapping.compute_match(name)?)))
        .collect()
});

#[derive(Debug, Clone, Default)]
pub struct FieldMapping {
    /// Normalized names that the user set. Each replaces all the default names of its role.
    overrides: Vec<(Role, CompactString)>,
    /// Names and values that apply to every record, such as a file's partition keys.
    pub constants: Vec<(String, String)>,
    /// The paths of the fields that outputs repeat.
    pub kept_paths: Vec<String>,
    pub timestamp_parser: TimestampParser,
}

/// A path with zero or more leading envelopes removed.
#[derive(Clone, Copy)]
struct InnerPath<'a> {
    path: &'a str,
    depth: u16,
    is_previous_state: bool,
}

impl FieldMapping {
    /// `overrides` pairs a role's name with a field name. An empty field name disables the role.
    pub fn new<'a>(
        overrides: impl IntoIterator<Item = (&'a str, &'a str)>,
        timestamp_parser: TimestampParser,
    ) -> Result<Self> {
        let overrides = overrides.into_iter().map(|(name, field)| {
            let role = Role::iter().find(|role| role.as_str() == name);
            let role = role.ok_or_else(|| Error::UnknownRole { name: name.into() })?;
            Ok((role, normalize_path(field)))
        });
        Ok(Self {
            overrides: overrides.collect::<Result<_>>()?,
            constants: Vec::new(),
            kept_paths: Vec::new(),
            timestamp_parser,
        })
    }

    /// Whether the user set the field of `role` to the empty name.
    pub fn is_disabled(&self, role: Role) -> bool {
        (self.overrides.iter()).any(|(other, name)| *other == role && name.is_empty())
    }

    /// Returns the meanings of `path`, in which dots separate the names of nested objects.
    pub fn match_field(&self, path: &str) -> Option<FieldMatch> {
        // Most inputs use the default names as they are spelled in the table.
        if self.overrides.is_empty()
            && let Some(field_match) = DEFAULT_MATCHES.get(path)
        {
            return Some(*field_match);
        }
        self.compute_match(path)
    }

    fn compute_match(&self, path: &str) -> Option<FieldMatch> {
        let normalized = normalize_path(path);
        if normalized.is_empty() {
            return None;
        }
        let mut result = FieldMatch::default();
        let mut is_match = false;
        for inner in iter_inner_paths(&normalized) {
            let penalty = u16::from(normalized != path)
                + ENVELOPE_PENALTY * inner.depth
                + PREVIOUS_STATE_PENALTY * u16::from(inner.is_previous_state);
            let mut insert = |role: Role, rank: u16, is_strict: bool| {
                if role == Role::Id || !inner.is_previous_state {
                    result.insert(RoleMatch {
                        role,
                        rank: rank + penalty,
                        is_strict: is_strict && inner.depth == 0,
                    });
                    is_match = true;
                }
            };
            let mut allows_alias = !names::EXCLUDED_PATHS.contains(&normalized.as_str());
            for (role, name) in &self.overrides {
                if matches_override(inner, *role, name) {
                    insert(*role, 0, true);
                    // `--id-field url` keeps the URL, but a label must not also be the title.
                    allows_alias &= matches!(role, Role::Id | Role::Url);
                }
            }
            if let Some((role, rank, name)) = find_alias(inner.path)
                && allows_alias
                && !self.is_overridden(role)
            {
                insert(role, rank, name == role.as_str());
            }
            if !inner.is_previous_state
                && let Some(entry) = INDEX.entries.get(inner.path)
                && entry.deletion_marker.is_some()
            {
                (result.deletion_marker, is_match) = (entry.deletion_marker, true);
            }
            if is_match {
                result.is_milliseconds = normalized.ends_with(names::MILLISECONDS_SUFFIX);
                return Some(result);
            }
        }
        None
    }

    fn is_overridden(&self, role: Role) -> bool {
        (self.overrides.iter())
            .any(|&(other, _)| other == role || (other == Role::Text && role == Role::Summary))
    }

    /// Whether the top-level value `name` is, or contains, a field that outputs repeat.
    pub fn is_kept(&self, name: &str) -> bool {
        self.kept_paths.iter().any(|path| {
            let (path, name) = (normalize_path(path), normalize_path(name));
            (path.strip_prefix(&*name)).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        })
    }

    /// Whether the value at `path` may be a field, or an object that contains one.
    pub fn may_contain_fields(&self, path: &str) -> bool {
        let is_parent = |inner: InnerPath| {
            let is_override_parent = |(_, name): &(Role, CompactString)| {
                (name.strip_prefix(inner.path)).is_some_and(|rest| rest.starts_with('.'))
            };
            is_envelope(inner.path)
                || INDEX.parents.contains(inner.path)
                || self.overrides.iter().any(is_override_parent)
        };
        iter_inner_paths(&normalize_path(path)).any(is_parent) || self.match_field(path).is_some()
    }
}

/// Removes case, spaces and punctuation: `Published At` becomes `publishedat`.
pub(crate) fn normalize_path(path: &str) -> CompactString {
    if path.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return path.into();
    }
    let mut normalized = CompactString::default();
    for (index, name) in path.split('.').enumerate() {
        if index > 0 {
            normalized.push('.');
        }
        if names::RESERVED_NAMES.contains(&name) {
            normalized.push_str(name);
        } else if name.is_ascii() {
            let letters = name.bytes().filter(u8::is_ascii_alphanumeric);
            normalized.extend(letters.map(|byte| char::from(byte.to_ascii_lowercase())));
        } else {
            let letters = name.chars().filter(|character| character.is_alphanumeric());
            normalized.extend(letters.flat_map(char::to_lowercase));
        }
    }
    normalized
}

pub(crate) fn is_envelope(name: &str) -> bool {
    names::ENVELOPES.contains(&name) || names::PREVIOUS_STATE_ENVELOPES.contains(&name)
}

/// Yields `payload.after.id`, `after.id` and `id` for the first of those.
fn iter_inner_paths(path: &str) -> impl Iterator<Item = InnerPath<'_>> {
    let outermost = InnerPath {
        path,
        depth: 0,
        is_previous_state: false,
    };
    let paths = std::iter::successors(Some(outermost), |outer| {
        let (envelope, path) = outer.path.split_once('.')?;
        is_envelope(envelope).then(|| InnerPath {
            path,
            depth: outer.depth + 1,
            is_previous_state: outer.is_previous_state
                || names::PREVIOUS_STATE_ENVELOPES.contains(&envelope),
        })
    });
    paths.take(MAX_NESTING_DEPTH + 1)
}

/// Yields `path` and then `path` without each trailing value wrapper, with whether one of the
/// removed wrappers applies only to times.
fn iter_unwrapped_paths(path: &str) -> impl Iterator<Item = (&str, bool)> {
    std::iter::successors(Some((path, false)), |&(path, requires_time)| {
        let (parent, wrapper) = path.rsplit_once('.')?;
        let is_time_wrapper = names::TIME_WRAPPERS.contains(&wrapper);
        (is_time_wrapper || names::VALUE_WRAPPERS.contains(&wrapper))
            .then_some((parent, requires_time || is_time_wrapper))
    })
}

fn find_alias(path: &str) -> Option<(Role, u16, &str)> {
    iter_unwrapped_paths(path).find_map(|(name, requires_time)| {
        let (role, rank) = INDEX.entries.get(name)?.alias?;
        (role == Role::Time || !requires_time).then_some((role, rank, name))
    })
}

fn matches_override(inner: InnerPath, role: Role, name: &str) -> bool {
    iter_unwrapped_paths(inner.path).any(|(path, requires_time)| {
        // The id of a deleted row is `before.key` if the id field is `after.key`.
        let is_previous_id = || iter_inner_paths(name).any(|inner| inner.path == path);
        !name.is_empty()
            && (role == Role::Time || !requires_time)
            && (path == name || (inner.is_previous_state && is_previous_id()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find_roles(overrides: &[(&str, &str)], path: &str) -> Vec<Role> {
        let mapping = FieldMapping::new(overrides.iter().copied(), TimestampParser::default());
        let field_match = mapping.unwrap().match_field(path).unwrap_or_default();
        field_match.iter_roles().collect()
    }

    #[test]
    fn every_table_name_is_normalized_and_matches_its_role() {
        for (index, (role, aliases)) in names::ROLE_NAMES.into_iter().enumerate() {
            assert_eq!(role as usize, index);
            assert!(aliases.len() * 2 < usize::from(ENVELOPE_PENALTY));
            for alias in aliases {
                assert_eq!(normalize_path(alias), alias);
                assert_eq!(find_roles(&[], alias), [role], "{alias}");
            }
        }
    }

    #[test]
    fn searches_only_envelopes_and_wrappers() {
        assert_eq!(find_roles(&[], "payload.after.Body"), [Role::Text]);
        assert_eq!(find_roles(&[], "_source.source.name"), [Role::Source]);
        assert_eq!(find_roles(&[], "content.date"), [Role::Time]);
        assert_eq!(find_roles(&[], "before.id"), [Role::Id]);
        for path in ["user.id", "before.title", "title.date", "", "."] {
            assert_eq!(find_roles(&[], path), [], "{path}");
        }
    }

    #[test]
    fn one_field_can_have_several_roles() {
        let overrides = [("id", "href"), ("url", "href")];
        assert_eq!(find_roles(&overrides, "href"), [Role::Id, Role::Url]);
        assert_eq!(find_roles(&[("id", "url")], "url"), [Role::Id, Role::Url]);
        assert_eq!(
            find_roles(&[("label", "subject")], "subject"),
            [Role::Label]
        );
    }

    #[test]
    fn override_replaces_the_default_names() {
        assert_eq!(find_roles(&[("text", "story")], "body"), []);
        assert_eq!(find_roles(&[("id", "")], "id"), []);
        assert_eq!(find_roles(&[("id", "after.key")], "before.key"), [Role::Id]);
        assert_eq!(find_roles(&[("time", "seen")], "seen.$date"), [Role::Time]);
    }
}

//! The envelope of stored data. All integers are little-endian.
//!
//! ```text
//! format 2: magic | version u32 | total length u64 | section...
//! section:  name length u8 | name | version u32 | payload length u64 | payload | CRC-32
//! format 1: magic | version u32 | CRC-32 | payload
//! ```
//!
//! A section's CRC covers all of its preceding bytes. A reader ignores unknown sections.

use serde::{Deserialize, Serialize};

use crate::error::{Error, FormatError, Result};

const MAGIC_NUMBER: &[u8; 8] = b"TXSHOAL\0";
const FORMAT_VERSION: u32 = 2;
const HEADER_LENGTH: usize = 20;

/// The name of a section, and the version of its contents that this build writes and reads.
#[derive(Debug, Clone, Copy)]
pub struct Section {
    pub name: &'static str,
    pub version: u32,
}

pub struct ContainerWriter {
    bytes: Vec<u8>,
}

impl ContainerWriter {
    pub fn new() -> Self {
        Self {
            bytes: [&MAGIC_NUMBER[..], &FORMAT_VERSION.to_le_bytes(), &[0; 8]].concat(),
        }
    }

    pub fn write_bytes(&mut self, section: Section, payload: &[u8]) {
        self.write_section(section, |bytes| bytes.extend_from_slice(payload));
    }

    pub fn write_json(&mut self, section: Section, value: &impl Serialize) {
        self.write_section(section, |bytes| {
            serde_json::to_writer(bytes, value).expect("stored types are serializable")
        });
    }

    pub fn write_postcard(&mut self, section: Section, value: &impl Serialize) {
        self.write_section(section, |bytes| append_postcard(bytes, value));
    }

    /// Writes what [`Self::write_postcard`] would write for a `Vec`, one item at a time.
    pub fn write_sequence(
        &mut self,
        section: Section,
        item_count: usize,
        items: impl Iterator<Item = impl Serialize>,
    ) {
        self.write_section(section, |bytes| {
            append_postcard(bytes, &item_count);
            items.for_each(|item| append_postcard(bytes, &item));
        });
    }

    pub fn finish(mut self) -> Vec<u8> {
        let total_length = self.bytes.len() as u64;
        self.bytes[HEADER_LENGTH - 8..HEADER_LENGTH].copy_from_slice(&total_length.to_le_bytes());
        self.bytes
    }

    fn write_section(&mut self, section: Section, write_payload: impl FnOnce(&mut Vec<u8>)) {
        let bytes = &mut self.bytes;
        let section_start = bytes.len();
        bytes.push(section.name.len() as u8);
        bytes.extend_from_slice(section.name.as_bytes());
        bytes.extend_from_slice(&section.version.to_le_bytes());
        bytes.extend_from_slice(&[0; 8]);
        let payload_start = bytes.len();
        write_payload(bytes);
        let payload_length = (bytes.len() - payload_start) as u64;
        bytes[payload_start - 8..payload_start].copy_from_slice(&payload_length.to_le_bytes());
        let checksum = crc32fast::hash(&bytes[section_start..]);
        bytes.extend_from_slice(&checksum.to_le_bytes());
    }
}

fn append_postcard(bytes: &mut Vec<u8>, value: &impl Serialize) {
    postcard::to_extend(value, bytes).expect("stored types are serializable");
}

/// Stored data whose checksums have been verified.
pub enum StoredData<'a> {
    /// One postcard value.
    V1(&'a [u8]),
    V2(ContainerReader<'a>),
}

pub fn open_container(bytes: &[u8]) -> Result<StoredData<'_>> {
    let mut remaining = bytes
        .strip_prefix(MAGIC_NUMBER)
        .ok_or(FormatError::UnknownMagicNumber)?;
    match u32::from_le_bytes(take_array(&mut remaining)?) {
        1 => {
            let checksum = take_array(&mut remaining)?;
            verify_checksum(remaining, checksum, || "its contents".into())?;
            Ok(StoredData::V1(remaining))
        }
        FORMAT_VERSION => {
            if u64::from_le_bytes(take_array(&mut remaining)?) != bytes.len() as u64 {
                return Err(FormatError::LengthMismatch.into());
            }
            let mut sections = Vec::new();
            while !remaining.is_empty() {
                sections.push(take_section(&mut remaining)?);
            }
            Ok(StoredData::V2(ContainerReader { sections }))
        }
        version => Err(Error::UnsupportedVersion {
            component: "the model".into(),
            version,
            max_supported_version: FORMAT_VERSION,
        }),
    }
}

struct StoredSection<'a> {
    name: &'a [u8],
    version: u32,
    payload: &'a [u8],
}

pub struct ContainerReader<'a> {
    sections: Vec<StoredSection<'a>>,
}

impl<'a> ContainerReader<'a> {
    pub fn read_bytes(&self, section: Section) -> Result<&'a [u8]> {
        let stored = self
            .find_section(section)
            .ok_or(FormatError::MissingSection {
                section: section.name,
            })?;
        if stored.version != section.version {
            return Err(Error::UnsupportedVersion {
                component: format!("section {:?} of the model", section.name),
                version: stored.version,
                max_supported_version: section.version,
            });
        }
        Ok(stored.payload)
    }

    pub fn read_json<T: Deserialize<'a>>(&self, section: Section) -> Result<T> {
        decode_json(section.name, self.read_bytes(section)?)
    }

    pub fn read_postcard<T: Deserialize<'a>>(&self, section: Section) -> Result<T> {
        decode_postcard(section.name, self.read_bytes(section)?)
    }

    pub fn read_optional_postcard<T: Deserialize<'a>>(
        &self,
        section: Section,
    ) -> Result<Option<T>> {
        self.find_section(section)
            .map(|_| self.read_postcard(section))
            .transpose()
    }

    fn find_section(&self, section: Section) -> Option<&StoredSection<'a>> {
        self.sections
            .iter()
            .find(|stored| stored.name == section.name.as_bytes())
    }
}

pub fn decode_json<'a, T: Deserialize<'a>>(section: &'static str, payload: &'a [u8]) -> Result<T> {
    serde_json::from_slice(payload).map_err(|error| {
        FormatError::Undecodable {
            section,
            reason: error.to_string(),
        }
        .into()
    })
}

pub fn decode_postcard<'a, T: Deserialize<'a>>(
    section: &'static str,
    payload: &'a [u8],
) -> Result<T> {
    postcard::from_bytes_exact(payload).map_err(|error| {
        FormatError::Undecodable {
            section,
            reason: error.to_string(),
        }
        .into()
    })
}

fn take_section<'a>(remaining: &mut &'a [u8]) -> Result<StoredSection<'a>> {
    let start = *remaining;
    let [name_length] = take_array(remaining)?;
    let name = take_slice(remaining, name_length.into())?;
    let version = u32::from_le_bytes(take_array(remaining)?);
    let payload_length = u64::from_le_bytes(take_array(remaining)?);
    let payload = take_slice(remaining, payload_length)?;
    let covered = &start[..start.len() - remaining.len()];
    verify_checksum(covered, take_array(remaining)?, || {
        format!("section {:?}", String::from_utf8_lossy(name))
    })?;
    Ok(StoredSection {
        name,
        version,
        payload,
    })
}

fn verify_checksum(
    bytes: &[u8],
    expected: [u8; 4],
    describe_section: impl FnOnce() -> String,
) -> Result<()> {
    if crc32fast::hash(bytes) != u32::from_le_bytes(expected) {
        return Err(FormatError::ChecksumMismatch {
            section: describe_section(),
        }
        .into());
    }
    Ok(())
}

fn take_slice<'a>(remaining: &mut &'a [u8], length: u64) -> Result<&'a [u8]> {
    let slice = usize::try_from(length)
        .ok()
        .and_then(|length| remaining.split_off(..length));
    Ok(slice.ok_or(FormatError::LengthMismatch)?)
}

fn take_array<const LENGTH: usize>(remaining: &mut &[u8]) -> Result<[u8; LENGTH]> {
    Ok(take_slice(remaining, LENGTH as u64)?
        .try_into()
        .expect("the slice has the array's length"))
}

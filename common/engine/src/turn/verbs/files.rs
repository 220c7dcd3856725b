//! A case's files. Each is an attachment whose content casework keeps, and no two have one name.

use std::collections::BTreeSet;

use casework_model::normalize;
use minicbor::{Decode, Encode};

use super::Turn;
use crate::case::parts::Attachment;
use crate::error::{invalid, within};
use crate::history::Event;
use crate::{Actor, Case, Context, Eraser, Id, Refusal, Result, shorten};

/// What file systems allow.
const NAME_BYTES: usize = 255;

/// What a case knows of a file's content.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Content {
    /// Names it in the file store.
    #[n(0)]
    pub upload: String,
    #[n(1)]
    pub size: u64,
    /// CRC-32.
    #[n(2)]
    pub checksum: u32,
}

#[derive(Clone, Debug)]
pub struct FileChange {
    pub actor: Actor,
    pub name: String,
    /// `None` deletes the file.
    pub content: Option<Content>,
    pub may_replace: bool,
}

/// A new file's name as it is kept. Whoever downloads it can use it as it is, so it is never a path.
pub fn file_name(typed: &str) -> Result<String> {
    let name = normalize(typed);
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '/' | '\\' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if matches!(&*name, "" | "." | "..") || name.len() > NAME_BYTES || name.contains(is_unsafe) {
        let found = shorten(typed.into(), 300);
        return Err(invalid(format!(
            "expected a file's name of 1 to {NAME_BYTES} bytes, with no slash, backslash or control character, found {found:?}"
        )));
    }
    Ok(name.into())
}

impl Case {
    pub(crate) fn files(&self) -> Result<impl Iterator<Item = (Id, &Attachment, &Content)>> {
        Ok(self.attachments.all()?.filter_map(|(id, file)| Some((*id, file, file.content.as_ref()?))))
    }

    pub fn file(&self, name: &str) -> Result<Option<Content>> {
        Ok(self.files()?.find(|(_, file, _)| file.name == name).map(|(.., content)| content.clone()))
    }

    /// Refuses a file as a turn would, before its content is sent.
    pub fn check_takes_file(&self, name: &str, actor: &Actor, cx: &Context) -> Result<()> {
        match self.lock_view(cx) {
            Some(lock) if lock.operator != actor.to_string() => {
                let detail = format!("{} is locked by {} until {}", self.id, lock.operator, lock.expires_at);
                Err(Refusal::Locked.halt(detail))
            }
            _ => self.check_file_count(name, cx),
        }
    }

    pub fn check_file_is_new(&self, name: &str) -> Result<()> {
        match self.file(name)? {
            Some(_) => Err(Refusal::Taken.halt(format!("{} has a file {name:?} already", self.id))),
            None => Ok(()),
        }
    }

    fn check_file_count(&self, new: &str, cx: &Context) -> Result<()> {
        let others = self.files()?.filter(|(_, file, _)| file.name != new).count();
        Ok(within(others + 1, cx.limits.files, "files", "files of a case")?)
    }
}

impl Turn<'_> {
    pub(super) fn change_file(&mut self, FileChange { name, content, may_replace, .. }: &FileChange) -> Result<()> {
        if !may_replace {
            self.case.check_file_is_new(name)?;
        }
        let old = self.case.files()?.find(|(_, file, _)| file.name == *name).map(|(id, ..)| id);
        if let Some(old) = old {
            self.case.attachments.remove(&old)?;
        }
        match content {
            Some(content) => {
                self.case.check_file_count(name, self.cx)?;
                self.add_attachment(name, "", Some(content.clone()))
            }
            None if old.is_some() => self.record(Event::FileDeleted { name: name.clone() }),
            None => Err(Refusal::NotFound.halt(format!("there is no file {name:?}"))),
        }
    }

    /// A file whose name loses something is numbered if another now has that name.
    pub(in crate::turn) fn erase_in_attachments(&mut self, eraser: &Eraser) -> Result<()> {
        let mut names = BTreeSet::from_iter(self.case.files()?.map(|(_, file, _)| file.name.clone()));
        for Attachment { name, url, content, .. } in self.case.attachments.all_mut()? {
            eraser.erase_in_text(url);
            if eraser.erase_in_text(name) && content.is_some() {
                let numbered = (2..).map(|number| format!("{number} {name}"));
                let free = [name.clone()].into_iter().chain(numbered).find(|name| names.insert(name.clone()));
                *name = free.unwrap_or_default();
            }
        }
        Ok(())
    }
}

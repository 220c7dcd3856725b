//! A sorted set that can count the members before a point without visiting them.

/// A chunk is split in two when it grows past this. A count adds up one length for each chunk.
const CHUNK: usize = 512;

/// Points are given as a predicate that holds for the members before them, and for no later one.
pub(super) struct RankedSet<T> {
    /// In order, and none is empty.
    chunks: Vec<Vec<T>>,
    len: usize,
}

impl<T> Default for RankedSet<T> {
    fn default() -> Self {
        Self { chunks: Vec::new(), len: 0 }
    }
}

impl<T: Ord> RankedSet<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn first(&self) -> Option<&T> {
        self.chunks.first()?.first()
    }

    /// Returns whether the member was new.
    pub fn insert(&mut self, member: T) -> bool {
        if self.chunks.is_empty() {
            self.chunks.push(Vec::new());
        }
        let (index, offset) = self.locate(|other| *other < member);
        let chunk = &mut self.chunks[index];
        if chunk.get(offset) == Some(&member) {
            return false;
        }
        chunk.insert(offset, member);
        if chunk.len() > CHUNK {
            let upper = chunk.split_off(CHUNK / 2);
            chunk.shrink_to_fit();
            self.chunks.insert(index + 1, upper);
        }
        self.len += 1;
        true
    }

    /// Returns whether the member was there.
    pub fn remove(&mut self, member: &T) -> bool {
        let (index, offset) = self.locate(|other| other < member);
        let Some(chunk) = self.chunks.get_mut(index).filter(|chunk| chunk.get(offset) == Some(member)) else {
            return false;
        };
        chunk.remove(offset);
        let left = chunk.len();
        if left == 0 {
            self.chunks.remove(index);
        } else if index > 0 && self.chunks[index - 1].len() + left <= CHUNK / 2 {
            let small = self.chunks.remove(index);
            self.chunks[index - 1].extend(small);
        }
        self.len -= 1;
        true
    }

    pub fn count(&self, before: impl Fn(&T) -> bool) -> usize {
        let (index, offset) = self.locate(before);
        self.chunks[..index].iter().map(Vec::len).sum::<usize>() + offset
    }

    /// The chunk and offset of a point. One past every member is at the end of the last chunk.
    fn locate(&self, before: impl Fn(&T) -> bool) -> (usize, usize) {
        let Some((_, leading)) = self.chunks.split_last() else { return (0, 0) };
        let index = leading.partition_point(|chunk| chunk.last().is_some_and(&before));
        (index, self.chunks[index].partition_point(before))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn it_agrees_with_a_plain_set_while_it_grows_and_shrinks() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut ranked, mut plain) = (RankedSet::default(), BTreeSet::new());
        for step in 0..40_000 {
            let member = rng.u32(..4000);
            if step < 10_000 || rng.u8(..50) == 0 {
                assert_eq!(ranked.insert(member), plain.insert(member));
            } else {
                assert_eq!(ranked.remove(&member), plain.remove(&member));
            }
            if step % 200 == 0 {
                assert_eq!((ranked.len(), ranked.first()), (plain.len(), plain.first()));
                assert_eq!(ranked.count(|other| *other < member), plain.range(..member).count());
                assert!(ranked.chunks.iter().flatten().eq(&plain));
            }
        }
        assert_eq!(ranked.chunks.len(), 1);
    }
}

//! An index between the offsets of a text's visible units and their ids.
//!
//! It keeps no deleted text, only the [`Origin`] that an insertion before each span would name.
//! After `abc` is typed as ids 0 to 2 and `b` is deleted, the spans are `0..1` with the origin
//! `Start` and `2..3` with the origin `After(1)`, and the end has the origin `After(2)`.

use std::collections::BTreeMap;

use super::{
    ids::{Id, IdRange},
    prefix_sums::PrefixSums,
};

/// Finding an offset visits the spans of one block.
const MAX_BLOCK_SPANS: usize = 128;

pub(super) struct Spans {
    /// In the order of the text; never empty.
    blocks: Vec<Block>,
    block_lengths: PrefixSums,
    /// The index of each block, by its key.
    block_indexes: Vec<usize>,
    /// The key of the block that holds each span, by the span's first id.
    homes: BTreeMap<Id, usize>,
    end_origin: Origin,
    len: u32,
}

/// What was directly left of a unit in some writer's view, with nothing visible between them now.
/// That writer could have inserted there, so the two make a sound pair of origins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Start,
    After(Id),
    Unknown,
}

impl From<Option<Id>> for Origin {
    fn from(origin: Option<Id>) -> Self {
        origin.map_or(Self::Start, Self::After)
    }
}

#[derive(Default)]
struct Block {
    key: usize,
    len: u32,
    spans: Vec<Span>,
}

/// Units that were written one after the other, and are still visible side by side.
#[derive(Clone, Copy)]
struct Span {
    ids: IdRange,
    origin: Origin,
}

/// A block, a span in it and an offset in that. At the end of the text the span does not exist.
#[derive(Clone, Copy)]
struct Place {
    block: usize,
    span: usize,
    within: u32,
}

impl Default for Spans {
    fn default() -> Self {
        Self { end_origin: Origin::Start, ..Self::from_ranges(&[]) }
    }
}

impl Spans {
    /// The index of a text of which only the visible ids are known.
    pub(super) fn from_ranges(ranges: &[IdRange]) -> Self {
        let origin = Origin::Unknown;
        let chunks = ranges.chunks(MAX_BLOCK_SPANS / 2).zip(0..);
        let mut blocks: Vec<Block> = chunks
            .map(|(ranges, key)| Block {
                key,
                len: ranges.iter().map(|ids| ids.len).sum(),
                spans: ranges.iter().map(|&ids| Span { ids, origin }).collect(),
            })
            .collect();
        if blocks.is_empty() {
            blocks.push(Block::default());
        }
        let homes =
            blocks.iter().flat_map(|block| block.spans.iter().map(|span| (span.ids.start, block.key)));
        Self {
            homes: homes.collect(),
            len: blocks.iter().map(|block| block.len).sum(),
            block_lengths: PrefixSums::new(blocks.iter().map(|block| block.len)),
            block_indexes: (0..blocks.len()).collect(),
            blocks,
            end_origin: origin,
        }
    }

    /// The length of the text in UTF-16 units.
    pub(super) fn len(&self) -> u32 {
        self.len
    }

    /// The visible ids, in the order of the text.
    pub(super) fn ranges(&self) -> impl Iterator<Item = IdRange> {
        let spans = self.blocks.iter().flat_map(|block| &block.spans);
        spans.map(|span| span.ids)
    }

    /// The origin for an insertion at `offset`, and the ids from there to the end of their span.
    pub(super) fn at(&self, offset: u32) -> (Origin, Option<IdRange>) {
        let place = self.place(offset);
        match self.blocks[place.block].spans.get(place.span) {
            Some(span) => {
                let rest = span.tail(place.within);
                (rest.origin, Some(rest.ids))
            }
            None => (self.end_origin, None),
        }
    }

    /// The offset of `id`, if it is visible in this text.
    pub(super) fn offset_of(&self, id: Id) -> Option<u32> {
        let (&start, &key) = self.homes.range(..=id).next_back()?;
        let (offset, ids) = self.locate(start, key)?;
        ids.contains(id).then(|| offset + (id.clock - start.clock))
    }

    /// The offset and the ids of some visible stretch of `range`, if there is one.
    pub(super) fn visible_part(&self, range: IdRange) -> Option<(u32, IdRange)> {
        let (&first, &key) = self.homes.range(..range.end()).next_back()?;
        let (offset, ids) = self.locate(first, key)?;
        let (start, end) = (first.max(range.start), ids.end().min(range.end()));
        (start < end).then(|| {
            let len = end.clock - start.clock;
            (offset + (start.clock - first.clock), IdRange { start, len })
        })
    }

    /// Records what an insertion at `offset` would now name as its origin.
    pub(super) fn set_origin(&mut self, offset: u32, origin: Origin) {
        let place = self.split(offset);
        *self.origin_mut(place) = origin;
        self.balance(place.block);
    }

    /// Adds visible units at `offset`. `following` becomes the origin for what comes after them.
    pub(super) fn insert(&mut self, offset: u32, ids: IdRange, origin: Origin, following: Origin) {
        let place = self.split(offset);
        *self.origin_mut(place) = following;
        let block = &mut self.blocks[place.block];
        block.len += ids.len;
        self.len += ids.len;
        self.block_lengths.add(place.block, ids.len.cast_signed());
        match block.spans[..place.span].last_mut() {
            Some(left) if left.ids.end() == ids.start && origin == Origin::After(left.ids.last()) => {
                left.ids.len += ids.len;
            }
            _ => {
                block.spans.insert(place.span, Span { ids, origin });
                self.homes.insert(ids.start, block.key);
            }
        }
        self.balance(place.block);
    }

    /// Removes `len` units at `offset`, which lie in one span.
    pub(super) fn remove(&mut self, offset: u32, len: u32) {
        let place = self.split(offset);
        let block = &mut self.blocks[place.block];
        let span = block.spans[place.span];
        self.homes.remove(&span.ids.start);
        if len < span.ids.len {
            block.spans[place.span] = span.tail(len);
            self.homes.insert(span.ids.start.plus(len), block.key);
        } else {
            block.spans.remove(place.span);
        }
        block.len -= len;
        self.len -= len;
        self.block_lengths.add(place.block, -len.cast_signed());
        self.balance(place.block);
    }

    fn place(&self, offset: u32) -> Place {
        let block = self.block_lengths.index_at(offset).min(self.blocks.len() - 1);
        let mut offset = offset - self.block_lengths.before(block);
        let spans = &self.blocks[block].spans;
        let mut span = 0;
        while span < spans.len() && offset >= spans[span].ids.len {
            offset -= spans[span].ids.len;
            span += 1;
        }
        Place { block, span, within: offset }
    }

    /// The offset and the ids of the span that begins with `start`, in the block `key`.
    fn locate(&self, start: Id, key: usize) -> Option<(u32, IdRange)> {
        let block = self.block_indexes[key];
        let mut offset = self.block_lengths.before(block);
        for span in &self.blocks[block].spans {
            if span.ids.start == start {
                return Some((offset, span.ids));
            }
            offset += span.ids.len;
        }
        None
    }

    /// Makes a span begin at `offset`, unless that is the end of the text.
    fn split(&mut self, offset: u32) -> Place {
        let mut place = self.place(offset);
        let block = &mut self.blocks[place.block];
        if let Some(span) = block.spans.get_mut(place.span)
            && place.within > 0
        {
            let tail = span.tail(place.within);
            span.ids.len = place.within;
            (place.span, place.within) = (place.span + 1, 0);
            block.spans.insert(place.span, tail);
            self.homes.insert(tail.ids.start, block.key);
        }
        place
    }

    fn origin_mut(&mut self, place: Place) -> &mut Origin {
        match self.blocks[place.block].spans.get_mut(place.span) {
            Some(span) => &mut span.origin,
            None => &mut self.end_origin,
        }
    }

    /// Halves the block at `index` if it is too large, and drops it if it is empty.
    fn balance(&mut self, index: usize) {
        let count = self.blocks[index].spans.len();
        if count == 0 && self.blocks.len() > 1 {
            self.blocks.remove(index);
        } else if count > MAX_BLOCK_SPANS {
            let key = self.block_indexes.len();
            self.block_indexes.push(index + 1);
            let spans = self.blocks[index].spans.split_off(count / 2);
            let len = spans.iter().map(|span| span.ids.len).sum();
            self.blocks[index].len -= len;
            self.homes.extend(spans.iter().map(|span| (span.ids.start, key)));
            self.blocks.insert(index + 1, Block { key, len, spans });
        } else {
            return;
        }
        self.block_lengths = PrefixSums::new(self.blocks.iter().map(|block| block.len));
        for (index, block) in self.blocks.iter().enumerate().skip(index) {
            self.block_indexes[block.key] = index;
        }
    }
}

impl Span {
    /// What is left without the first `skipped` units, which must not be all.
    fn tail(self, skipped: u32) -> Self {
        if skipped == 0 {
            return self;
        }
        let (start, len) = (self.ids.start.plus(skipped), self.ids.len - skipped);
        Self { ids: IdRange { start, len }, origin: Origin::After(self.ids.start.plus(skipped - 1)) }
    }
}

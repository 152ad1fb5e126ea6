//! Running totals of a list of lengths, read and changed in logarithmic time (a Fenwick tree).

/// Counting from 1, entry `n` sums the lengths up to the `n`th, as many as `n`'s lowest set bit.
pub(super) struct PrefixSums(Vec<u32>);

impl PrefixSums {
    pub(super) fn new(lengths: impl Iterator<Item = u32>) -> Self {
        let mut sums: Vec<u32> = lengths.collect();
        for index in 0..sums.len() {
            let parent = index | (index + 1);
            if parent < sums.len() {
                sums[parent] += sums[index];
            }
        }
        Self(sums)
    }

    pub(super) fn add(&mut self, mut index: usize, change: i32) {
        while let Some(sum) = self.0.get_mut(index) {
            *sum = sum.wrapping_add_signed(change);
            index |= index + 1;
        }
    }

    /// The total of the lengths before `index`.
    pub(super) fn before(&self, mut index: usize) -> u32 {
        let mut total = 0;
        while index > 0 {
            total += self.0[index - 1];
            index &= index - 1;
        }
        total
    }

    /// The index of the length that covers `offset`; past the end, the number of lengths.
    pub(super) fn index_at(&self, mut offset: u32) -> usize {
        let (mut index, mut step) = (0, self.0.len().next_power_of_two());
        while step > 0 {
            if let Some(&sum) = self.0.get(index + step - 1)
                && sum <= offset
            {
                index += step;
                offset -= sum;
            }
            step /= 2;
        }
        index
    }
}

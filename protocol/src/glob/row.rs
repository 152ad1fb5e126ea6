//! Rows with wildcards in them, which serve both for a path's names and for a name's characters.

#[derive(Clone)]
pub(super) enum Part<T> {
    One(T),
    AnyRun,
}

/// Whether `pattern` can stand for `items`. Only the latest run ever needs lengthening.
pub(super) fn fits<T, Items: Iterator + Clone>(
    pattern: &[Part<T>],
    mut items: Items,
    admits: impl Fn(&T, Items::Item) -> bool,
) -> bool {
    let (mut part, mut latest_run) = (0, None);
    loop {
        let one = match pattern.get(part) {
            Some(Part::AnyRun) => {
                part += 1;
                latest_run = Some((part, items.clone()));
                continue;
            }
            Some(Part::One(one)) => Some(one),
            None => None,
        };
        let Some(item) = items.next() else { return one.is_none() };
        if one.is_some_and(|one| admits(one, item)) {
            part += 1;
        } else if let Some((after_run, rest)) = &mut latest_run {
            rest.next();
            (part, items) = (*after_run, rest.clone());
        } else {
            return false;
        }
    }
}

/// Whether two patterns can stand for the same row. When both have a run, each can swallow the
/// other's middle, so only their starts and their ends must agree.
pub(super) fn meet<T>(one: &[Part<T>], other: &[Part<T>], agree: impl Fn(&T, &T) -> bool) -> bool {
    let has_run = |pattern: &[Part<T>]| pattern.iter().any(|part| matches!(part, Part::AnyRun));
    let admits = |ours: &T, theirs: &Part<T>| matches!(theirs, Part::One(theirs) if agree(ours, theirs));
    let until_a_run = |pair: (&Part<T>, &Part<T>)| match pair {
        (Part::One(ours), Part::One(theirs)) => Some(agree(ours, theirs)),
        _ => None,
    };
    if !has_run(other) {
        fits(one, other.iter(), admits)
    } else if !has_run(one) {
        fits(other, one.iter(), admits)
    } else {
        one.iter().zip(other).map_while(until_a_run).all(|agrees| agrees)
            && one.iter().rev().zip(other.iter().rev()).map_while(until_a_run).all(|agrees| agrees)
    }
}

//! A rough reading of a shell command: enough for a guard rail and a cursor, and no more.

use std::{iter::Peekable, mem, str::Chars};

const RESERVED: [&str; 4] = ["approve", "invite", "agent", "share"];
const READERS: [&str; 6] = ["cat", "sed", "head", "tail", "nl", "bat"];
const SHELLS: [&str; 5] = ["sh", "bash", "zsh", "dash", "fish"];
/// Words that come before a command's own name.
const PREFIXES: [&str; 19] = [
    "env", "sudo", "command", "exec", "nohup", "nice", "time", "timeout", "xargs", "eval", "if", "then",
    "elif", "else", "do", "while", "until", "!", "{",
];
const MAX_DEPTH: usize = 4;
const MAX_READS: usize = 32;

/// The simple commands of a script, each as its words from the program on.
#[derive(Default)]
pub(super) struct Script(Vec<Vec<String>>);

impl Script {
    pub(super) fn parse(text: &str) -> Self {
        let mut script = Self::default();
        script.read(text, 0);
        script
    }

    /// The first `selvage` command in it that is for people only.
    pub(super) fn reserved_command(&self) -> Option<String> {
        let mut commands = self.calls_of(&["selvage"]).filter_map(|words| words.get(1));
        commands.find(|command| RESERVED.contains(&command.as_str())).cloned()
    }

    pub(super) fn applies_patch(&self) -> bool {
        self.calls_of(&["apply_patch"]).next().is_some()
    }

    /// What may be files that it prints, each with the first line, from 0. Codex reads this way.
    pub(super) fn reads(&self) -> impl Iterator<Item = (&str, usize)> {
        let first_line = |word: &String| word.strip_suffix('p')?.split(',').next()?.parse::<usize>().ok();
        let line = self.calls_of(&["sed"]).flatten().find_map(first_line).unwrap_or(1).saturating_sub(1);
        let words = self.calls_of(&READERS).flat_map(|words| &words[1..]);
        let files = words.filter(move |word| !word.starts_with('-') && first_line(word).is_none());
        files.take(MAX_READS).map(move |file| (file.as_str(), line))
    }

    fn calls_of(&self, programs: &'static [&'static str]) -> impl Iterator<Item = &Vec<String>> {
        self.0.iter().filter(move |words| words.first().is_some_and(|word| programs.contains(&program(word))))
    }

    fn read(&mut self, text: &str, depth: usize) {
        let mut characters = text.chars().peekable();
        let (mut words, mut word, mut nested) = (Vec::new(), String::new(), Vec::new());
        let mut terminator = None;
        loop {
            let next = characters.next();
            match next {
                Some('\\') => word.extend(characters.next().filter(|it| *it != '\n')),
                Some('\'') => word.extend(characters.by_ref().take_while(|it| *it != '\'')),
                Some('"') => read_quoted(&mut characters, &mut word, &mut nested),
                Some('#') if word.is_empty() => while characters.next_if(|it| *it != '\n').is_some() {},
                Some('<') if characters.next_if_eq(&'<').is_some() => {
                    while characters.next_if(|it| " -'\"\\".contains(*it)).is_some() {}
                    let name =
                        std::iter::from_fn(|| characters.next_if(|it| it.is_alphanumeric() || *it == '_'));
                    terminator = Some(name.collect::<String>()).filter(|name| !name.is_empty());
                    characters.next_if(|it| "'\"".contains(*it));
                }
                Some(character) if !" \t\n;&|()`<>".contains(character) => word.push(character),
                _ => {
                    words.extend((!word.is_empty()).then(|| mem::take(&mut word)));
                    if !matches!(next, Some(' ' | '\t' | '<' | '>')) {
                        self.finish(mem::take(&mut words), &mut nested);
                    }
                }
            }
            match next {
                None => break,
                Some('\n') => {
                    terminator.take().into_iter().for_each(|end| skip_document(&mut characters, &end))
                }
                Some(_) => {}
            }
        }
        nested.iter().filter(|_| depth < MAX_DEPTH).for_each(|text| self.read(text, depth + 1));
    }

    fn finish(&mut self, words: Vec<String>, nested: &mut Vec<String>) {
        let is_prefix = |word: &String| {
            PREFIXES.contains(&program(word))
                || word.contains('=')
                || word.starts_with(|first: char| first == '-' || first.is_ascii_digit())
        };
        let words: Vec<_> = words.into_iter().skip_while(is_prefix).collect();
        if words.first().is_some_and(|word| SHELLS.contains(&program(word))) {
            nested.extend(words[1..].iter().find(|word| !word.starts_with('-')).cloned());
        }
        self.0.push(words);
    }
}

fn program(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

/// Reads to the closing double quote. Commands that are substituted on the way go to `nested`.
fn read_quoted(characters: &mut Peekable<Chars<'_>>, word: &mut String, nested: &mut Vec<String>) {
    while let Some(character) = characters.next().filter(|it| *it != '"') {
        match character {
            '\\' => word.extend(characters.next()),
            '`' => nested.push(characters.by_ref().take_while(|it| *it != '`').collect()),
            '$' if characters.next_if_eq(&'(').is_some() => {
                let mut depth = 1;
                let is_inside = |it: &char| {
                    depth += i32::from(*it == '(') - i32::from(*it == ')');
                    depth > 0
                };
                nested.push(characters.by_ref().take_while(is_inside).collect());
            }
            _ => word.push(character),
        }
    }
}

/// Skips a here-document, which is text rather than commands.
fn skip_document(characters: &mut Peekable<Chars<'_>>, terminator: &str) {
    while characters.peek().is_some() {
        if characters.by_ref().take_while(|it| *it != '\n').collect::<String>().trim() == terminator {
            return;
        }
    }
}

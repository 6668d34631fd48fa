//! Stands in for a language model: a token is a word, and the answer repeats the question.

pub(super) fn count(text: &str) -> usize {
    text.split_whitespace().count()
}

pub(super) fn answer(prompt: &str) -> Vec<String> {
    let words = prompt.split_whitespace().map(|word| format!(" {word}"));
    ["You".to_owned(), " said:".to_owned()].into_iter().chain(words).collect()
}

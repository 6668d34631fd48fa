//! The `Grant` header.

use http::HeaderMap;
use sfv::{List, ListEntry, Parser};

use super::Grant;
use super::chain::MAX_TEXT_BYTES;
use crate::proto::Token;
use crate::proto::headers::GRANT;
use crate::proto::refusal::{Code, Refusal};

const MAX_TOKENS: usize = 8;

impl Grant {
    /// Each grant of a request, or the rule that it breaks. A header that does not parse is
    /// refused whole, and so is one with a token of more than `token_bytes`.
    pub(crate) fn from_headers(
        headers: &HeaderMap,
        token_bytes: usize,
    ) -> Result<Vec<Result<Self, String>>, Refusal> {
        let wrong = |code, why: String| Refusal::new(code, format!("the `Grant` header {why}"));
        let lines = || headers.get_all(GRANT).iter().map(|line| line.as_bytes().trim_ascii());
        if lines().map(|line| line.len() + 1).sum::<usize>() > MAX_TEXT_BYTES {
            return Err(wrong(Code::TooLarge, format!("is over {MAX_TEXT_BYTES} bytes")));
        }
        let list: List = (Parser::new(&lines().collect::<Vec<_>>().join(&b", "[..])).parse())
            .map_err(|error| wrong(Code::GrantInvalid, format!("is not a list: {error}")))?;
        if list.len() > MAX_TOKENS {
            return Err(wrong(Code::GrantInvalid, format!("has more than {MAX_TOKENS} tokens")));
        }
        let token = |entry: &ListEntry| {
            let token = match entry {
                ListEntry::Item(item) => item.bare_item.as_token(),
                ListEntry::InnerList(_) => None,
            };
            match token.map(|token| token.as_str()) {
                Some(text) if text.len() <= token_bytes => Ok(Token::new(text)),
                Some(_) => {
                    Err(wrong(Code::TooLarge, format!("has a token over {token_bytes} bytes")))
                }
                None => Err(wrong(Code::GrantInvalid, "must list bare tokens, unquoted".into())),
            }
        };
        Ok(Self::gather(list.iter().map(token).collect::<Result<Vec<_>, _>>()?))
    }
}

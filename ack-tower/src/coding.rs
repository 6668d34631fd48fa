//! Undoes the `Content-Encoding` of a body that has been read whole.

use std::io::Read;

use bytes::Bytes;
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use http::HeaderMap;
use http::header::CONTENT_ENCODING;

#[derive(Debug, thiserror::Error)]
pub(crate) enum CodingError {
    #[error("it inflates past the size limit")]
    TooLarge,
    #[error("it is not compressed as its `Content-Encoding` says")]
    Damaged,
    #[cfg(not(feature = "decompression"))]
    #[error("it is compressed with br or zstd, which needs the feature `decompression`")]
    NotBuiltIn,
}

/// The plain body, or `None` if the headers name no compression that is known.
pub(crate) fn decode(
    headers: &HeaderMap,
    body: &[u8],
    max_bytes: usize,
) -> Result<Option<Bytes>, CodingError> {
    let coding = headers.get(CONTENT_ENCODING).filter(|_| !body.is_empty());
    let Some(coding) = coding else { return Ok(None) };
    let reader: Box<dyn Read + '_> = match coding.as_bytes().to_ascii_lowercase().trim_ascii() {
        b"gzip" | b"x-gzip" => Box::new(MultiGzDecoder::new(body)),
        b"deflate" => Box::new(ZlibDecoder::new(body)),
        #[cfg(feature = "decompression")]
        b"br" => Box::new(brotli_decompressor::Decompressor::new(body, 4096)),
        #[cfg(feature = "decompression")]
        b"zstd" => Box::new(
            ruzstd::decoding::StreamingDecoder::new(body).map_err(|_| CodingError::Damaged)?,
        ),
        #[cfg(not(feature = "decompression"))]
        b"br" | b"zstd" => return Err(CodingError::NotBuiltIn),
        _ => return Ok(None),
    };
    let mut plain = Vec::new();
    (reader.take((max_bytes as u64).saturating_add(1)).read_to_end(&mut plain))
        .map_err(|_| CodingError::Damaged)?;
    if plain.len() > max_bytes { Err(CodingError::TooLarge) } else { Ok(Some(plain.into())) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `ab` 500 times, as gzip, zstd and Node's zlib write it.
    const SAMPLES: &[(&str, &str)] = &[
        ("GZip", "1f8b08000000000000034b4c4a1c85a370140e73080048c5c757e8030000"),
        ("deflate", "789c4b4c4a1c85a370140e730800caa47cec"),
        #[cfg(feature = "decompression")]
        ("br", "1be703f8a5c2c4a2b23000b4"),
        #[cfg(feature = "decompression")]
        ("zstd", "28b52ffd04584d00001061620100e3ab1c1695ed709d"),
    ];

    #[test]
    fn each_coding_is_read_up_to_the_limit() {
        let headers =
            |name: &str| HeaderMap::from_iter([(CONTENT_ENCODING, name.parse().unwrap())]);
        for (name, packed) in SAMPLES {
            let (headers, packed) = (headers(name), hex::decode(packed).unwrap());
            assert_eq!(decode(&headers, &packed, 1000).unwrap().unwrap(), "ab".repeat(500));
            assert!(matches!(decode(&headers, &packed, 999), Err(CodingError::TooLarge)), "{name}");
            assert!(
                matches!(decode(&headers, &packed[..7], 1000), Err(CodingError::Damaged)),
                "{name}"
            );
        }
        assert!(decode(&headers("utf-8"), b"{}", 1000).unwrap().is_none());
    }
}

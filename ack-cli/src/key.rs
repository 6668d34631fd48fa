//! Where a new key comes from.

use std::path::PathBuf;

use ack_axum::Error;
use ack_axum::proto::{Algorithm, PrivateKey};
use rustls_pki_types::PrivateKeyDer;
use rustls_pki_types::pem::PemObject;
use zeroize::Zeroizing;

use crate::failure::Failure;
use crate::files;

#[derive(clap::Args)]
pub(crate) struct Source {
    /// Use the private key in this file, or - for standard input: a JWK, PKCS#8 PEM, or hex
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// EdDSA, ES256K or ES256 [default: EdDSA for a new key, ES256K for hex]
    #[arg(long)]
    algorithm: Option<Algorithm>,
}

impl Source {
    pub(crate) fn key(&self) -> Result<PrivateKey, Failure> {
        let Some(file) = &self.key else {
            return Ok(PrivateKey::generate(self.algorithm.unwrap_or(Algorithm::EdDsa))?);
        };
        let key = parse(files::text(file)?.trim(), self.algorithm.unwrap_or(Algorithm::Es256k))
            .map_err(|cause| Failure::file(file, cause))?;
        match (key.public_key().algorithm(), self.algorithm) {
            (found, Some(wanted)) if found != wanted => {
                Err(Failure::file(file, format_args!("the key is for {found}, not {wanted}")))
            }
            _ => Ok(key),
        }
    }
}

/// No message here quotes the text.
fn parse(text: &str, algorithm_of_hex: Algorithm) -> Result<PrivateKey, Error> {
    if text.starts_with('{') {
        return PrivateKey::from_jwk(text);
    }
    if text.contains("-----BEGIN") {
        // An environment variable or a JSON string has the line ends written out, within quotes.
        let lines = text.trim_matches(['"', '\'']).lines().flat_map(|line| line.split("\\n"));
        let lines: Vec<_> = lines.map(|line| line.trim().trim_end_matches("\\r")).collect();
        let lines = Zeroizing::new(lines.join("\n"));
        return match PrivateKeyDer::from_pem_slice(lines.as_bytes()).map(Zeroizing::new).as_deref()
        {
            Ok(PrivateKeyDer::Pkcs8(der)) => PrivateKey::from_pkcs8(der.secret_pkcs8_der()),
            _ => Err(Error::invalid(
                "it has no whole PEM block `BEGIN PRIVATE KEY`; `openssl pkey -in FILE` turns an \
                 encrypted or EC private key into one",
            )),
        };
    }
    let digits = text.trim_matches(['"', '\'']);
    let digits = digits.strip_prefix("0x").or(digits.strip_prefix("0X")).unwrap_or(digits);
    match hex::decode(digits).map(Zeroizing::new) {
        Ok(bytes) if digits.len() == 64 => PrivateKey::from_bytes(algorithm_of_hex, &bytes),
        _ => Err(Error::invalid("it is not a JWK, a PKCS#8 PEM block, or 64 hex digits alone")),
    }
}

//! Keys, and their one spelling.

use std::{cell::RefCell, fmt, str::FromStr};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// An Ed25519 public key: a host's, a connection's or a lasting identity's.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PublicKey(pub(crate) [u8; 32]);

/// An Ed25519 private key. It serialises, so that it can be stored, but never prints.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct SecretKey(SigningKey);

/// The text is not 32 bytes in unpadded base64url.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("a key is 43 characters of base64url")]
pub struct BadKey;

/// The index by which a frame names its signer. Two keys may share one.
pub(crate) type KeyId = [u8; 8];

/// A public key made ready for many verifications.
pub(crate) struct Verifier(Option<VerifyingKey>);

impl PublicKey {
    pub(crate) fn id(&self) -> KeyId {
        let mut id = KeyId::default();
        id.copy_from_slice(&Sha256::digest(self.0)[..size_of::<KeyId>()]);
        id
    }

    pub(crate) fn verifier(&self) -> Verifier {
        Verifier(VerifyingKey::from_bytes(&self.0).ok())
    }
}

impl Verifier {
    /// Strict, since plain verification accepts a trivial signature under a weak key.
    pub(crate) fn accepts(&self, message: &[u8], signature: &[u8; 64]) -> bool {
        if let Some(forged) = self.0.and_then(|key| forge(&key, message)) {
            return forged == *signature;
        }
        let signature = Signature::from_bytes(signature);
        self.0.is_some_and(|key| key.verify_strict(message, &signature).is_ok())
    }
}

impl SecretKey {
    /// Draws a new key.
    pub fn generate() -> Self {
        Self::from_seed(random())
    }

    pub(crate) fn from_seed(seed: [u8; 32]) -> Self {
        Self(SigningKey::from_bytes(&seed))
    }

    /// The matching public key.
    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key().to_bytes())
    }

    pub(crate) fn sign(&self, message: &[u8]) -> [u8; 64] {
        forge(self.0.as_ref(), message).unwrap_or_else(|| self.0.sign(message).to_bytes())
    }
}

/// A mere hash in place of a signature, which makes a long simulation several times quicker. It takes
/// both a build made for that and a thread of [`simulate_randomness`], which the program never has.
fn forge(key: &VerifyingKey, message: &[u8]) -> Option<[u8; 64]> {
    let is_built_for_it = option_env!("SELVAGE_TEST_CHEAP_SIGNATURES").is_some();
    (is_built_for_it && SIMULATED.with_borrow(Option::is_some)).then(|| {
        let digest = Sha256::new().chain_update(key).chain_update(message).finalize();
        std::array::from_fn(|index| digest[index % digest.len()])
    })
}

/// Sixteen random bytes as text, for naming something that must never be confused with another.
pub fn unique_id() -> String {
    encode(&random::<16>())
}

pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    SIMULATED.with_borrow_mut(|simulated| match simulated {
        Some(fill) => fill(&mut bytes),
        None => getrandom::fill(&mut bytes).expect("every supported system has a source of randomness"),
    });
    bytes
}

type Fill = Box<dyn FnMut(&mut [u8])>;

thread_local! {
    static SIMULATED: RefCell<Option<Fill>> = const { RefCell::new(None) };
}

/// Makes every key, nonce and id on this thread come from `fill`, so that a simulation repeats
/// exactly. Rooms on this thread then have no secrecy. It is no part of the supported interface.
#[doc(hidden)]
pub fn simulate_randomness(fill: impl FnMut(&mut [u8]) + 'static) {
    SIMULATED.set(Some(Box::new(fill)));
}

pub(crate) fn encode(bytes: &[u8]) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

/// Refuses padding and stray trailing bits, so each value has one spelling.
pub(crate) fn decode<const N: usize>(text: &str) -> Result<[u8; N], BadKey> {
    let bytes = URL_SAFE_NO_PAD.decode(text).map_err(|_| BadKey)?;
    bytes.try_into().map_err(|_| BadKey)
}

impl FromStr for PublicKey {
    type Err = BadKey;

    fn from_str(text: &str) -> Result<Self, BadKey> {
        decode(text).map(Self)
    }
}

impl TryFrom<String> for PublicKey {
    type Error = BadKey;

    fn try_from(text: String) -> Result<Self, BadKey> {
        text.parse()
    }
}

impl From<PublicKey> for String {
    fn from(key: PublicKey) -> Self {
        encode(&key.0)
    }
}

impl TryFrom<String> for SecretKey {
    type Error = BadKey;

    fn try_from(text: String) -> Result<Self, BadKey> {
        decode(&text).map(Self::from_seed)
    }
}

impl From<SecretKey> for String {
    fn from(key: SecretKey) -> Self {
        encode(key.0.as_bytes())
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&encode(&self.0))
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl fmt::Debug for SecretKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "SecretKey(of {})", self.public())
    }
}

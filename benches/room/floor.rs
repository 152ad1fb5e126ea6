//! The least that a keystroke can cost: its cryptography, over two socket hops.

use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use aes_gcm::{
    Aes256Gcm,
    aead::{Aead, KeyInit},
};
use ed25519_dalek::{Signature, Signer, SigningKey};

const PLAINTEXT_BYTES: usize = 24;
const FRAME_BYTES: usize = PLAINTEXT_BYTES + 16 + 64;

pub(super) fn keystrokes(count: usize, gap: Duration) -> Vec<Duration> {
    let (key, cipher) = (SigningKey::from_bytes(&[1; 32]), Aes256Gcm::new(&[2; 32].into()));
    let ((mut sender, mut relay_in), (mut relay_out, mut receiver)) = (hop(), hop());
    thread::spawn(move || {
        let mut frame = [0; FRAME_BYTES];
        while relay_in.read_exact(&mut frame).and_then(|()| relay_out.write_all(&frame)).is_ok() {}
    });
    let (arrived, arrivals) = mpsc::channel();
    let (verifier, opener) = (key.verifying_key(), cipher.clone());
    thread::spawn(move || {
        let mut frame = [0; FRAME_BYTES];
        while receiver.read_exact(&mut frame).is_ok() {
            let (ciphertext, signature) = frame.split_last_chunk().unwrap();
            verifier.verify_strict(ciphertext, &Signature::from_bytes(signature)).unwrap();
            opener.decrypt(&[0; 12].into(), ciphertext).unwrap();
            arrived.send(Instant::now()).unwrap();
        }
    });
    let keystroke = |_| {
        thread::sleep(gap);
        let started = Instant::now();
        let mut frame = cipher.encrypt(&[0; 12].into(), &[0; PLAINTEXT_BYTES][..]).unwrap();
        frame.extend(key.sign(&frame).to_bytes());
        sender.write_all(&frame).unwrap();
        arrivals.recv().unwrap() - started
    };
    (0..count).map(keystroke).collect()
}

fn hop() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let near = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    near.set_nodelay(true).unwrap();
    (near, listener.accept().unwrap().0)
}

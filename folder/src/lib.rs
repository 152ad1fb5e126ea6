//! A Selvage room on disk: hosting, mirroring and the folder's local socket.

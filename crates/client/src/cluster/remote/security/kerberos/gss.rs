//! The client's side of the system's GSS library (RFC 2744). It is loaded at first use, so that a build needs
//! no headers and a machine without Kerberos no library.
//!
//! Every handle and buffer that the library hands out has one owner here, which releases it once.
#![allow(unsafe_code)]

use std::{
    ffi::{CStr, CString, c_char, c_int, c_void},
    marker::PhantomData,
    ptr::{null, null_mut},
    sync::LazyLock,
};

use libloading::Library;

#[cfg(target_os = "macos")]
const LIBRARIES: &[&str] = &["/System/Library/Frameworks/GSS.framework/GSS"];
/// MIT's, and Heimdal's.
#[cfg(not(target_os = "macos"))]
const LIBRARIES: &[&str] = &["libgssapi_krb5.so.2", "libgssapi.so.3"];

const KERBEROS: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02";
const USER_NAME: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x01\x01";
const SERVICE_AT_HOST: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x01\x04";
const ERROR_BITS: u32 = 0xffff_0000;
const CONTINUE_NEEDED: u32 = 1;
const INITIATE: c_int = 1;
const MAJOR_STATUS: c_int = 1;
const MINOR_STATUS: c_int = 2;
/// Mutual authentication, sequencing and integrity, as RFC 4752 asks. No delegation.
const FLAGS: u32 = 2 | 8 | 32;

type Handle = *mut c_void;

#[repr(C)]
struct Buffer<'a> {
    length: usize,
    value: *const u8,
    bytes: PhantomData<&'a [u8]>,
}

/// Apple's header packs its structures on Intel.
#[cfg_attr(all(target_os = "macos", target_arch = "x86_64"), repr(packed(2)))]
#[repr(C)]
struct Oid {
    length: u32,
    elements: *const u8,
}

#[repr(C)]
struct OidSet {
    count: usize,
    elements: *const Oid,
}

#[repr(C)]
struct Store {
    count: u32,
    /// Each a key and its value.
    elements: *const [*const c_char; 2],
}

/// Declares a function's type. Each takes a place for the minor status first, and returns the major one.
macro_rules! function {
    ($($parameter:ty),*) => { unsafe extern "C" fn(*mut u32, $($parameter),*) -> u32 };
}

#[rustfmt::skip]
struct Functions {
    import_name: function!(*const Buffer, *const Oid, *mut Handle),
    acquire_cred: function!(Handle, u32, *const OidSet, c_int, *mut Handle, *mut Handle, *mut u32),
    /// An extension that Apple's library lacks.
    acquire_cred_from: Option<function!(Handle, u32, *const OidSet, c_int, *const Store, *mut Handle, *mut Handle, *mut u32)>,
    init_sec_context: function!(Handle, *mut Handle, Handle, *const Oid, u32, u32, Handle, *const Buffer, *mut Handle, *mut Buffer, *mut u32, *mut u32),
    wrap: function!(Handle, c_int, u32, *const Buffer, *mut c_int, *mut Buffer),
    unwrap: function!(Handle, *const Buffer, *mut Buffer, *mut c_int, *mut u32),
    display_status: function!(u32, c_int, *const Oid, *mut u32, *mut Buffer),
    release_buffer: function!(*mut Buffer),
    release_name: function!(*mut Handle),
    release_cred: function!(*mut Handle),
    delete_sec_context: function!(*mut Handle, *mut Buffer),
    _library: Library,
}

#[derive(Clone, Copy)]
pub struct Gss(&'static Functions);

pub struct Failure {
    /// Kerberos' own error code.
    pub code: i32,
    pub words: String,
}

/// One login's state. A handle is null until the library fills it in.
pub struct Context {
    gss: Gss,
    user: Handle,
    service: Handle,
    credential: Handle,
    context: Handle,
    pub is_complete: bool,
}

// SAFETY: handles are not tied to a thread, and `&mut self` keeps two from using them at once.
unsafe impl Send for Context {}

impl Gss {
    pub fn load() -> Option<Self> {
        static LOADED: LazyLock<Option<Functions>> =
            LazyLock::new(|| LIBRARIES.iter().find_map(|name| Functions::load(name)));
        LOADED.as_ref().map(Self)
    }

    pub fn has_stores(self) -> bool {
        self.0.acquire_cred_from.is_some()
    }

    /// Finds the user's credential, in `store` if that has entries. It may wait for the KDC.
    pub fn begin(
        self,
        user: Option<&str>,
        store: &[(&CStr, CString)],
        service_at_host: &str,
    ) -> Result<Context, Failure> {
        let mut it = Context {
            gss: self,
            user: null_mut(),
            service: null_mut(),
            credential: null_mut(),
            context: null_mut(),
            is_complete: false,
        };
        it.service = self.import(service_at_host, SERVICE_AT_HOST)?;
        if let Some(user) = user {
            it.user = self.import(user, USER_NAME)?;
        }
        let mechanism = Oid::new(KERBEROS);
        let mechanisms = OidSet {
            count: 1,
            elements: &mechanism,
        };
        let entries = store.iter().map(|(key, it)| [key.as_ptr(), it.as_ptr()]);
        let entries: Vec<_> = entries.collect();
        let store = Store {
            count: entries.len() as u32,
            elements: entries.as_ptr(),
        };
        // Asking for the lifetime makes the library get the ticket now.
        let (found, mut lifetime) = (&raw mut it.credential, 0);
        // SAFETY: every pointer is to a local that outlives the call, or null where that is allowed.
        self.call(|minor| unsafe {
            match self.0.acquire_cred_from.filter(|_| store.count > 0) {
                Some(acquire) => acquire(
                    minor,
                    it.user,
                    0,
                    &mechanisms,
                    INITIATE,
                    &store,
                    found,
                    null_mut(),
                    &mut lifetime,
                ),
                None => (self.0.acquire_cred)(
                    minor,
                    it.user,
                    0,
                    &mechanisms,
                    INITIATE,
                    found,
                    null_mut(),
                    &mut lifetime,
                ),
            }
        })?;
        Ok(it)
    }

    fn import(self, name: &str, kind: &'static [u8]) -> Result<Handle, Failure> {
        let (name, kind, mut handle) = (Buffer::new(name.as_bytes()), Oid::new(kind), null_mut());
        // SAFETY: the library copies the name, and writes only the handle.
        self.call(|minor| unsafe { (self.0.import_name)(minor, &name, &kind, &mut handle) })?;
        Ok(handle)
    }

    /// Gives the major status, unless that is an error.
    fn call(self, function: impl FnOnce(&mut u32) -> u32) -> Result<u32, Failure> {
        let mut minor = 0;
        let major = function(&mut minor);
        let (status, kind) = match minor {
            _ if major & ERROR_BITS == 0 => return Ok(major),
            0 => (major, MAJOR_STATUS),
            _ => (minor, MINOR_STATUS),
        };
        let mut text = Buffer::new(&[]);
        // SAFETY: it writes only to the three locals. The details are this thread's, so they are read here.
        unsafe { (self.0.display_status)(&mut 0, status, kind, null(), &mut 0, &mut text) };
        Err(Failure {
            code: minor.cast_signed(),
            words: String::from_utf8_lossy(&self.take(text)).replace('\0', ""),
        })
    }

    /// As [`Self::call`], for a function that fills a buffer.
    fn fill(
        self,
        function: impl FnOnce(&mut u32, *mut Buffer) -> u32,
    ) -> Result<(u32, Vec<u8>), Failure> {
        let mut output = Buffer::new(&[]);
        let outcome = self.call(|minor| function(minor, &mut output));
        let output = self.take(output);
        outcome.map(|major| (major, output))
    }

    /// `buffer` is empty, or was filled by the library.
    fn take(self, mut buffer: Buffer) -> Vec<u8> {
        if buffer.value.is_null() {
            return Vec::new();
        }
        // SAFETY: the library allocated `length` bytes at `value`, and they are copied before their release.
        unsafe {
            let bytes = std::slice::from_raw_parts(buffer.value, buffer.length).to_vec();
            (self.0.release_buffer)(&mut 0, &mut buffer);
            bytes
        }
    }
}

impl Context {
    /// Answers the server's token. The first step takes an empty one, and may wait for the KDC.
    pub fn step(&mut self, token: &[u8]) -> Result<Vec<u8>, Failure> {
        let (gss, token, mechanism) = (self.gss, Buffer::new(token), Oid::new(KERBEROS));
        // SAFETY: the handles are live or null, and the optional outputs are null.
        let (major, answer) = gss.fill(|minor, output| unsafe {
            (gss.0.init_sec_context)(
                minor,
                self.credential,
                &mut self.context,
                self.service,
                &mechanism,
                FLAGS,
                0,
                null_mut(),
                &token,
                null_mut(),
                output,
                null_mut(),
                null_mut(),
            )
        })?;
        self.is_complete = major & CONTINUE_NEEDED == 0;
        Ok(answer)
    }

    /// Signs, and does not encrypt.
    pub fn wrap(&mut self, message: &[u8]) -> Result<Vec<u8>, Failure> {
        let (gss, message) = (self.gss, Buffer::new(message));
        // SAFETY: the library checks the context, and only reads the message.
        let wrapped = gss.fill(|minor, output| unsafe {
            (gss.0.wrap)(minor, self.context, 0, 0, &message, null_mut(), output)
        });
        Ok(wrapped?.1)
    }

    pub fn unwrap(&mut self, token: &[u8]) -> Result<Vec<u8>, Failure> {
        let (gss, token) = (self.gss, Buffer::new(token));
        // SAFETY: as in `wrap`.
        let message = gss.fill(|minor, output| unsafe {
            (gss.0.unwrap)(minor, self.context, &token, output, null_mut(), null_mut())
        });
        Ok(message?.1)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let functions = self.gss.0;
        // SAFETY: each handle that is not null came from the library, and is not used again.
        unsafe {
            if !self.context.is_null() {
                (functions.delete_sec_context)(&mut 0, &mut self.context, null_mut());
            }
            for (handle, release) in [
                (&mut self.credential, functions.release_cred),
                (&mut self.service, functions.release_name),
                (&mut self.user, functions.release_name),
            ] {
                if !handle.is_null() {
                    release(&mut 0, handle);
                }
            }
        }
    }
}

impl Functions {
    fn load(name: &str) -> Option<Self> {
        // SAFETY: a GSS library sets up only itself. The types are those of its header, and the
        // pointers stay beside the library, which is never unloaded.
        unsafe {
            let library = Library::new(name).ok()?;
            Some(Self {
                import_name: *library.get("gss_import_name").ok()?,
                acquire_cred: *library.get("gss_acquire_cred").ok()?,
                acquire_cred_from: library.get("gss_acquire_cred_from").ok().map(|it| *it),
                init_sec_context: *library.get("gss_init_sec_context").ok()?,
                wrap: *library.get("gss_wrap").ok()?,
                unwrap: *library.get("gss_unwrap").ok()?,
                display_status: *library.get("gss_display_status").ok()?,
                release_buffer: *library.get("gss_release_buffer").ok()?,
                release_name: *library.get("gss_release_name").ok()?,
                release_cred: *library.get("gss_release_cred").ok()?,
                delete_sec_context: *library.get("gss_delete_sec_context").ok()?,
                _library: library,
            })
        }
    }
}

impl<'a> Buffer<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        Self {
            length: bytes.len(),
            value: bytes.first().map_or(null(), |_| bytes.as_ptr()),
            bytes: PhantomData,
        }
    }
}

impl Oid {
    fn new(encoded: &'static [u8]) -> Self {
        Self {
            length: encoded.len() as u32,
            elements: encoded.as_ptr(),
        }
    }
}

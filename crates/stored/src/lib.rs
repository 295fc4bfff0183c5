//! How the layers of sinkbridge describe their types to serde: the macro [`stored!`], and numbers that are safe in JSON.
//!
//! Users keep what these descriptions write, so the name of a field never changes its meaning, and a new field needs
//! a default.

mod numbers;

pub use numbers::{ExtendedReal, Matrix, Vector};

/// Implements `Serialize` and `Deserialize` for a type, from one list of its stored fields.
///
/// Each field has a name, a type, and the expression that is converted into that type for writing. After `=>` comes the
/// expression that makes the value from the fields on reading, which should go through a constructor that checks them.
/// Any of these expressions may fail with `?`.
///
/// ```
/// use std::time::Duration;
/// use sinkbridge_stored::{ExtendedReal, stored};
///
/// struct Timeout(Duration);
///
/// stored! {
///     Timeout = |timeout| {
///         seconds: ExtendedReal = timeout.0.as_secs_f64(),
///     } => Self(Duration::try_from_secs_f64(seconds.0)?);
/// }
/// ```
#[macro_export]
macro_rules! stored {
    ($(
        $name:ident $(<$part:ident: $bound:path>)? = |$value:ident| {
            $($(#[$attribute:meta])* $field:ident: $kind:ty = $write:expr,)*
        } => $read:expr;
    )*) => {$(
        const _: () = {
            use ::serde::de::{DeserializeOwned, Error as _};
            use ::serde::ser::Error as _;
            use ::serde::{Deserialize, Deserializer, Serialize, Serializer};

            type Checked<T> = Result<T, Box<dyn ::std::error::Error>>;

            #[derive(Serialize, Deserialize)]
            #[serde(bound = "")]
            struct Fields $(<$part: Serialize + DeserializeOwned>)? {
                // Without `deserialize_with`, serde would take a missing `Option` for `None`.
                $($(#[$attribute])* #[serde(deserialize_with = "Deserialize::deserialize")] $field: $kind,)*
            }

            impl $(<$part: $bound + Clone + Serialize + DeserializeOwned>)? Serialize for $name $(<$part>)? {
                fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                    let write = |$value: &Self| -> Checked<Fields $(<$part>)?> {
                        Ok(Fields { $($field: $write.into(),)* })
                    };
                    write(self).map_err(S::Error::custom)?.serialize(serializer)
                }
            }

            impl<'de $(, $part: $bound + Clone + Serialize + DeserializeOwned)?> Deserialize<'de> for $name $(<$part>)? {
                fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                    let read = |Fields { $($field,)* }: Fields $(<$part>)?| -> Checked<Self> { Ok($read) };
                    read(Fields::deserialize(deserializer)?).map_err(D::Error::custom)
                }
            }
        };
    )*};
}

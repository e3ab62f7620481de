//! Macros that declare a struct or an enum together with its encoding.

/// `put` and `get`, for a type that implements `put_in` and `get_in`.
#[macro_export]
macro_rules! in_newest_layout {
    () => {
        fn put(&self, out: &mut Vec<u8>) {
            self.put_in($crate::codec::Layout::NEWEST, out);
        }

        fn get(input: &mut &[u8]) -> Option<Self> {
            Self::get_in($crate::codec::Layout::NEWEST, input)
        }
    };
}

/// Declares a struct whose encoding is its fields in order.
///
/// A released field never moves or changes its type. A new field is marked, as in
/// `currency: String [since V2]`: older layouts leave it out, and read it as its default.
#[macro_export]
macro_rules! canonical {
    ($(
        $(#[$meta:meta])* $visible:vis struct $name:ident $(as $document:literal)? {
            $($(#[$field_meta:meta])* $field_visible:vis $field:ident: $type:ty $([since $since:ident])?,)*
        }
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        $visible struct $name {
            $($(#[$field_meta])* $field_visible $field: $type,)*
        }

        impl $crate::codec::Canonical for $name {
            $crate::in_newest_layout!();

            fn put_in(&self, layout: $crate::codec::Layout, out: &mut Vec<u8>) {
                $($crate::canonical_field!(put &self.$field, layout, out $(, $since)?);)*
            }

            fn get_in(layout: $crate::codec::Layout, input: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: $crate::canonical_field!(get layout, input $(, $since)?),)* })
            }

            #[inline]
            fn oldest_layout(&self) -> $crate::codec::Layout {
                $crate::codec::Layout::V1
                    $(.max($crate::canonical_field!(oldest &self.$field $(, $since)?)))*
            }
        }

        $(impl $crate::codec::Document for $name {
            const NAME: &'static str = $document;
        })?
    )*};
}

/// What [`canonical`] does with one field, which may be marked with the layout that added it.
#[macro_export]
macro_rules! canonical_field {
    (put $value:expr, $layout:ident, $out:ident) => {
        $crate::codec::Canonical::put_in($value, $layout, $out)
    };
    (put $value:expr, $layout:ident, $out:ident, $since:ident) => {
        if $layout >= $crate::codec::Layout::$since {
            $crate::codec::Canonical::put_in($value, $layout, $out)
        }
    };
    (get $layout:ident, $input:ident) => {
        $crate::codec::Canonical::get_in($layout, $input)?
    };
    (get $layout:ident, $input:ident, $since:ident) => {
        if $layout >= $crate::codec::Layout::$since {
            $crate::codec::Canonical::get_in($layout, $input)?
        } else {
            Default::default()
        }
    };
    (oldest $value:expr) => {
        $crate::codec::Canonical::oldest_layout($value)
    };
    (oldest $value:expr, $since:ident) => {
        $crate::codec::Layout::$since.of_added_field($value)
    };
}

/// Declares an enum whose encoding is its name, which users see too.
#[macro_export]
macro_rules! named_enum {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $text)] $variant,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }

            pub fn named(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|value| value.name() == name)
            }
        }

        impl $crate::codec::Canonical for $name {
            fn put(&self, out: &mut Vec<u8>) {
                $crate::codec::put_text(self.name(), out);
            }
            fn get(input: &mut &[u8]) -> Option<Self> {
                Self::named($crate::codec::get_text(input)?)
            }
        }
    };
}

/// Declares an enum whose encoding is its variant's name, and then that variant's fields.
#[macro_export]
macro_rules! canonical_enum {
    ($(#[$meta:meta])* pub enum $name:ident {
        $($(#[$doc:meta])* $variant:ident($type:ty) = $text:literal,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum $name {
            $($(#[$doc])* $variant($type),)*
        }

        impl $name {
            pub const NAMES: &[&str] = &[$($text,)*];

            pub const fn name(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => $text,)*
                }
            }
        }

        impl $crate::codec::Canonical for $name {
            $crate::in_newest_layout!();

            fn put_in(&self, layout: $crate::codec::Layout, out: &mut Vec<u8>) {
                $crate::codec::put_text(self.name(), out);
                match self {
                    $(Self::$variant(fields) => $crate::codec::Canonical::put_in(fields, layout, out),)*
                }
            }

            fn get_in(layout: $crate::codec::Layout, input: &mut &[u8]) -> Option<Self> {
                match $crate::codec::get_text(input)? {
                    $($text => $crate::codec::Canonical::get_in(layout, input).map(Self::$variant),)*
                    _ => None,
                }
            }

            fn oldest_layout(&self) -> $crate::codec::Layout {
                match self {
                    $(Self::$variant(fields) => $crate::codec::Canonical::oldest_layout(fields),)*
                }
            }
        }
    };
}

/// Encodes a type as another, given a function to that type and a fallible one back.
macro_rules! encoded_as {
    ($($type:ty as $inner:ty: $put:expr, $get:expr;)*) => {$(
        impl $crate::codec::Canonical for $type {
            #[inline(always)]
            fn put(&self, out: &mut Vec<u8>) {
                let inner: $inner = ($put)(*self);
                $crate::codec::Canonical::put(&inner, out);
            }
            #[inline(always)]
            fn get(input: &mut &[u8]) -> Option<Self> {
                <$inner as $crate::codec::Canonical>::get(input).and_then($get)
            }
        }
    )*};
}
pub(crate) use encoded_as;

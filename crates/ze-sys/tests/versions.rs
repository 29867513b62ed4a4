//! The version macros, against the header's own constants.

use ze_sys::{ZE_MAJOR_VERSION, ZE_MAKE_VERSION, ZE_MINOR_VERSION, ze_api_version_t};

#[test]
fn versions_are_packed_as_in_the_header() {
    let version = ze_api_version_t::ZE_API_VERSION_1_12.0;
    assert_eq!(ZE_MAKE_VERSION(1, 12), version);
    assert_eq!(
        (ZE_MAJOR_VERSION(version), ZE_MINOR_VERSION(version)),
        (1, 12)
    );
}

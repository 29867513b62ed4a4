/* The part of the standard header that the vendors' headers use, for any target. */
#pragma once
typedef __SIZE_TYPE__ size_t;

/* The part of the standard header that the vendors' headers use, for any target. */
#pragma once
#define bool _Bool

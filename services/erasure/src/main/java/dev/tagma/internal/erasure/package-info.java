/** A Reed-Solomon code, and fingerprints that commute with it. */
@NullMarked
package dev.tagma.internal.erasure;

import org.jspecify.annotations.NullMarked;

/**
 * A Reed-Solomon erasure code, and homomorphic fingerprints by which a single fragment can be
 * checked against the encoding of its block.
 */
@NullMarked
package dev.tagma.internal.erasure;

import org.jspecify.annotations.NullMarked;

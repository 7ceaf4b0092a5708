/**
 * The trusted counter (USIG) as a replica uses it: the interface, the client of a counter in
 * another process, enrolments, and the verification of USIG certificates for every back end. See
 * sections 2 and 6 of the MinBFT paper (Veronese and others, 2013).
 *
 * <p>A counter certifies a <em>subject</em>, which is a 32-byte hash that stands for a message. A
 * USIG certificate is the counter value together with a <em>proof</em>, such as a signature. The
 * configuration holds each counter's <em>pin</em>: the public data against which its proofs are
 * verified.
 */
@NullMarked
package dev.tagma.internal.usig;

import org.jspecify.annotations.NullMarked;

/**
 * The enrolment of trusted counters in TPMs, and the TPM <em>driver</em>: the process that serves
 * such a counter to its replica. With a physical TPM, safety does not depend on this code: a host
 * that runs other code in its place still cannot get two USIG certificates for one counter value.
 * An emulated TPM gives no such protection.
 */
@NullMarked
package dev.tagma.internal.usig.tpm;

import org.jspecify.annotations.NullMarked;

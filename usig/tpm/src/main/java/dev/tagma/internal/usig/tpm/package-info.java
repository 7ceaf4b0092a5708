/**
 * The enrolment of trusted counters in TPMs, and the TPM <em>driver</em>: the process that serves
 * such a counter to its replica. None of this code is trusted. A host that runs other code in its
 * place still cannot get two USIG certificates for one counter value.
 */
@NullMarked
package dev.tagma.internal.usig.tpm;

import org.jspecify.annotations.NullMarked;

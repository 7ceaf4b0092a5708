/**
 * The trusted counter as a separate process. This package is all the code that must stay correct
 * when an intruder controls the replica, so it depends on nothing but the JDK. A TPM driver reuses
 * the package, with a TPM in place of the daemon's key.
 *
 * <p>The counter certifies a <em>subject</em>, which is a 32-byte hash that stands for a message,
 * and returns a <em>proof</em>, which is a signature or an HMAC. Under Xen the counter runs in
 * dom0, as in section 6 of the MinBFT paper (Veronese and others, 2013). Its replica then reaches
 * it through a <em>vchan</em>, a channel between domains that can outlive the process at either
 * end.
 */
@NullMarked
package dev.tagma.internal.usig.daemon;

import org.jspecify.annotations.NullMarked;

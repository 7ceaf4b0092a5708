/**
 * The trusted counter as a process. This is all the code that must hold when a replica is broken
 * into, so it uses nothing but the JDK. A TPM's driver reuses all of it but the key.
 */
@NullMarked
package dev.tagma.internal.usig.daemon;

import org.jspecify.annotations.NullMarked;

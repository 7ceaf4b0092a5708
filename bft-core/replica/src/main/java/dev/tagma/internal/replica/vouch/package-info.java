/**
 * Vouching, by which MACs and the signatures of f+1 replicas take the place of the signature checks
 * of many envelopes.
 */
@NullMarked
package dev.tagma.internal.replica.vouch;

import org.jspecify.annotations.NullMarked;

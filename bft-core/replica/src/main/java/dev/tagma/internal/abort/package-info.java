/**
 * The protocol by which executors agree to abort an operation that they cannot finish, or to cut a
 * slow slot short. {@link dev.tagma.internal.abort.AbortAgreement} has the rules.
 */
@NullMarked
package dev.tagma.internal.abort;

import org.jspecify.annotations.NullMarked;

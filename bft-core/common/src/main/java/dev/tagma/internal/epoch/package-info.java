/**
 * Reconfiguration: the changes from one epoch's configuration to the next, the admin commands and
 * renewal votes that cause them, and the epoch certificates that prove them.
 */
@NullMarked
package dev.tagma.internal.epoch;

import org.jspecify.annotations.NullMarked;

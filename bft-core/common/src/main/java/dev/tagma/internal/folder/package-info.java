/**
 * Helpers for files and folders: replacing a file so that a crash leaves it whole, syncing, copying
 * and deleting folders, and creating several folders of which an exception leaves none.
 */
@NullMarked
package dev.tagma.internal.folder;

import org.jspecify.annotations.NullMarked;

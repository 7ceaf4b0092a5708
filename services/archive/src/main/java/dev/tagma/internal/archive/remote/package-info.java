/** The owner's clients for the two kinds of provider: a Tagma server and an S3 bucket. */
@NullMarked
package dev.tagma.internal.archive.remote;

import org.jspecify.annotations.NullMarked;

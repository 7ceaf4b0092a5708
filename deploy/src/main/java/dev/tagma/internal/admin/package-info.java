/**
 * The admin's side of changing a running cluster: planning a configuration change, provisioning
 * local replicas, having the change ordered, and aborting a stuck operation.
 */
@NullMarked
package dev.tagma.internal.admin;

import org.jspecify.annotations.NullMarked;

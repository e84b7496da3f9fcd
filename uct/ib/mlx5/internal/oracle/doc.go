// Package oracle judges package direct by the real libmlx5, which runs over
// tools/softnic. Only its tests use it: see make test-mlx5.
package oracle

// Computes pi as the area under 4 / (1 + x*x) between 0 and 1.
//
// Every rank runs this same program. The area is cut into thin strips, each
// rank adds up its share of them, and rank 0 collects the total.
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

// Of 4 ranks, rank 0 takes the first quarter of the strips, rank 1 the second, and so on.
static double area_of_share(int rank, int ranks, long strips) {
    long first = strips * rank / ranks;
    long end = strips * (rank + 1) / ranks;
    double width = 1.0 / strips;
    double area = 0;
    for (long i = first; i < end; i++) {
        double x = (i + 0.5) * width;
        area += width * 4 / (1 + x * x);
    }
    return area;
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);  // which one am I?
    MPI_Comm_size(MPI_COMM_WORLD, &ranks); // how many are we?

    long strips = argc > 1 ? atol(argv[1]) : 1000000;
    if (strips < 1) {
        fprintf(stderr, "usage: pi [number of strips]\n");
        MPI_Abort(MPI_COMM_WORLD, 2);
    }

    double share = area_of_share(rank, ranks, strips);
    printf("rank %d of %d: my share is %.6f\n", rank, ranks, share);

    // Every rank hands in its share, and rank 0 gets the sum.
    double pi = 0;
    MPI_Reduce(&share, &pi, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        printf("pi is about %.10f, off by %.1e\n", pi, fabs(pi - acos(-1)));
    }

    MPI_Finalize();
    return 0;
}

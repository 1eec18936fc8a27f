"""Has `imagecorruptions` change some images at each strength, in a Python that has it.

Usage: corruptions_driver.py IMAGES.npy KIND OUT.npy. Prints the milliseconds for each changed image.
"""

import sys
import time

import cv2
import numpy as np
from imagecorruptions import corrupt

if __name__ == "__main__":
    cv2.setNumThreads(1)
    np.random.seed(0)
    images = np.load(sys.argv[1])
    start = time.perf_counter()
    changed = [corrupt(image, strength, sys.argv[2]) for strength in range(1, 6) for image in images]
    print(1000 * (time.perf_counter() - start) / len(changed))
    np.save(sys.argv[3], changed)
